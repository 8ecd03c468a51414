/* A session's groups: offering a rank, taking a seal, and offering it again when the epoch ends. */
#include "proto/session.h"

#include "proto/combine/combiner.h"

enum {
    PATIENCE_MIN_MS = 500
};

static uint32_t patience_ms(const struct session *session, const struct membership *membership)
{
    uint64_t allowed = membership->join_timeout_ms;
    uint64_t spent = (session->clock.awake - membership->joined_at) / MILLISECOND;

    /* Ranks come back by themselves, however busy their programs are. */
    if (membership->epoch) {
        allowed = session->dialer.call.timeout_ms;
        spent = membership->interruption.silence_ms;
    }
    return allowed > spent + PATIENCE_MIN_MS ? allowed - spent : PATIENCE_MIN_MS;
}

void membership_offer(struct session *session, struct membership *membership)
{
    const struct member *member = &membership->member;

    if (!session_connected(session) || membership->state == MEMBERSHIP_OVER)
        return;
    membership->ticket = ++session->next_ticket;
    struct message message = {
        .kind = MESSAGE_OFFER,
        .offer = {.id.ticket = membership->ticket,
                  .key = membership->key,
                  .roster = membership->roster,
                  .nonces = membership->nonce,
                  .size = membership->size,
                  .epoch = membership->epoch,
                  .patience_ms = patience_ms(session, membership),
                  .capacity = {wire_chunk_size(session->dialer.peer.mtu), LIMIT_SHARDS, 0}},
    };
    bit_set(message.offer.ranks.bits, membership->rank);
    if (membership->combiner)
        message.offer.recipe = membership->combiner->recipe;
    else
        message.offer.recipe.operators = membership->operators;
    if (member->bound) {
        message.offer.layout = member->layout;
        for (unsigned i = 0; i < member->layout.lanes; i++) {
            message.offer.have[i] = member->lanes[i].have;
            message.offer.stable[i] = member->lanes[i].stable;
        }
    }
    channel_send(&session->channel, &message);
}

static void conclude(struct membership *membership, const struct failure *failure)
{
    membership->state = MEMBERSHIP_OVER;
    membership->failure = *failure;
    list_remove(&membership->node);
    member_abandon(&membership->member, failure);
    if (membership->combiner)
        combiner_stop(membership->combiner);
}

void membership_interrupt(struct membership *membership, const struct end *cause)
{
    member_stop(&membership->member);
    membership->state = MEMBERSHIP_OFFERED;
    membership->interruption = *cause;
    if (!membership->combiner)
        return;
    combiner_stop(membership->combiner);
    if (combiner_begun(membership->combiner)) {
        struct failure failure = failure_of(FAULT_UNREACHABLE, COMBINE_INTERRUPTED, cause->failure.text);

        conclude(membership, &failure);
    }
}

static void send_end(struct session *session, uint32_t stream, const struct failure *failure)
{
    channel_send(&session->channel,
                 &(struct message){.kind = MESSAGE_END, .end = {.stream = stream, .failure = *failure}});
}

/* The switch adds which rank it was. */
static void tell_others(struct session *session, const struct membership *membership,
                        const struct failure *failure)
{
    if (!session_connected(session))
        return;
    if (membership->state == MEMBERSHIP_SEALED)
        send_end(session, membership->stream, failure);
    else
        channel_send(&session->channel,
                     &(struct message){.kind = MESSAGE_WITHDRAW,
                                       .verdict = {.id.ticket = membership->ticket, .failure = *failure}});
}

static struct failure leaving(void)
{
    return failure_of(FAULT_RANK_LEFT, "left the group");
}

void session_desert(struct session *session, struct membership *membership, const struct failure *told,
                    const struct failure *own)
{
    if (membership->state == MEMBERSHIP_OVER)
        return;
    tell_others(session, membership, told);
    conclude(membership, own);
}

void membership_quit(struct session *session, struct membership *membership, const struct failure *failure)
{
    struct failure told = failure_of(FAULT_RANK_DIED, "failed: %s", failure->text);

    tell_others(session, membership, &told);
    conclude(membership, failure);
}

void membership_review(struct session *session, struct membership *membership)
{
    const struct member *member = &membership->member;

    if (member->trouble.fault == FAULT_MISMATCH) {
        struct failure failure =
            failure_of(FAULT_MISMATCH, "rank %u %s", membership->rank, member->trouble.text);

        tell_others(session, membership, &member->trouble);
        conclude(membership, &failure);
    } else if (member->trouble.fault) {
        struct failure failure = failure_of(member->trouble.fault, "this rank %s", member->trouble.text);

        membership_quit(session, membership, &failure);
    } else if (member->hurried && member_settled(member)) {
        struct failure told = leaving();

        tell_others(session, membership, &told);
        conclude(membership, &(struct failure){0});
    } else {
        session->someone_leaving |= member->hurried;
    }
}

static struct membership *find(struct session *session, enum membership_state state, uint32_t number)
{
    list_each (struct membership, membership, &session->memberships, node) {
        if (membership->state == state &&
            number == (state == MEMBERSHIP_SEALED ? membership->stream : membership->ticket))
            return membership;
    }
    return NULL;
}

static void take_seal(struct session *session, const struct seal *seal)
{
    struct membership *membership = find(session, MEMBERSHIP_OFFERED, seal->branches[0].id.ticket);
    struct path *paths[LIMIT_SHARDS];

    if (!membership) {
        struct failure told = leaving();

        send_end(session, seal->stream, &told);
        return;
    }
    membership->state = MEMBERSHIP_SEALED;
    membership->stream = seal->stream;
    membership->roster = seal->roster;
    membership->epoch = seal->epoch;
    membership->layout = seal->layout;
    for (unsigned lane = 0; lane < seal->layout.lanes; lane++) {
        paths[lane] = session_path(session, seal_shard(seal, lane), seal->layout.lanes);
        if (!paths[lane]) {
            membership->member.trouble = failure_of(FAULT_SYSTEM, "ran out of memory");
            break;
        }
    }
    if (!membership->member.trouble.fault && membership->combiner)
        combiner_start(membership->combiner, seal, paths);
    else if (!membership->member.trouble.fault)
        member_start(&membership->member, seal, paths);
    /* At once, because a member that could not start must not be given operations. */
    if (membership->member.trouble.fault)
        membership_review(session, membership);
}

static void take_rejection(struct session *session, const struct verdict *verdict)
{
    struct membership *membership = find(session, MEMBERSHIP_OFFERED, verdict->id.ticket);

    if (!membership)
        return;
    if (!verdict->failure.fault) {
        membership->roster = verdict->roster;
        membership_offer(session, membership);
    } else if (verdict->failure.fault == FAULT_INCOMPLETE && membership->epoch) {
        const struct end *cause = &membership->interruption;
        struct failure failure = failure_of(cause->silence_ms ? FAULT_UNREACHABLE : FAULT_INCOMPLETE,
                                            "%s, and %s", cause->failure.text, verdict->failure.text);

        conclude(membership, &failure);
    } else {
        conclude(membership, &verdict->failure);
    }
}

static void take_end(struct session *session, const struct end *end)
{
    struct membership *membership = find(session, MEMBERSHIP_SEALED, end->stream);

    if (!membership)
        return;
    if (end->failure.fault) {
        conclude(membership, end->complete ? &(struct failure){0} : &end->failure);
    } else {
        membership_interrupt(membership, end);
        membership_offer(session, membership);
    }
}

void membership_dispatch(struct session *session, const struct message *message)
{
    if (message->kind == MESSAGE_SEAL)
        take_seal(session, &message->seal);
    else if (message->kind == MESSAGE_REJECT)
        take_rejection(session, &message->verdict);
    else if (message->kind == MESSAGE_END)
        take_end(session, &message->end);
}

void session_join(struct session *session, struct membership *membership, uint64_t now)
{
    membership->state = MEMBERSHIP_OFFERED;
    membership->joined_at = clock_advance(&session->clock, now);
    member_init(&membership->member);
    membership->member.rank = membership->rank;
    membership->member.size = membership->size;
    if (membership->combiner) {
        membership->combiner->rank = membership->rank;
        membership->combiner->size = membership->size;
        membership->combiner->trouble = &membership->member.trouble;
    }
    list_init(&membership->node);
    list_append(&session->memberships, &membership->node);
    membership_offer(session, membership);
}

void session_submit(struct membership *membership, struct operation *operation)
{
    if (membership->state == MEMBERSHIP_OVER)
        operation->finish(operation, &membership->failure);
    else
        member_submit(&membership->member, operation);
}

void session_leave(struct session *session, struct membership *membership)
{
    if (membership->state == MEMBERSHIP_OVER)
        return;
    member_hurry(&membership->member);
    membership_review(session, membership);
}
