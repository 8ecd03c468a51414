/* A member's operations and epochs. proto/collective/ plans the former and moves their chunks. */
#include "proto/collective/lane.h"
#include "proto/collective/plan.h"

#include <stdlib.h>

static void lay_out(struct member *member, struct operation *operation)
{
    /* A stage that could not be planned has no chunks, and `trouble` keeps it from finishing. */
    if (member->trouble.fault)
        stage_clear(&operation->stage);
    for (unsigned i = 0; i < member->layout.lanes; i++)
        lane_extend(&member->lanes[i], operation);
}

static bool may_plan(const struct member *member)
{
    return !member->trouble.fault &&
           (list_empty(&member->operations) ||
            container_of(member->operations.previous, struct operation, queue)->stage.last);
}

static void plan_waiting(struct member *member)
{
    while (!list_empty(&member->waiting) && may_plan(member)) {
        struct operation *operation = container_of(list_pop(&member->waiting), struct operation, queue);

        plan_first(operation, &member->terms, &member->trouble);
        list_append(&member->operations, &operation->queue);
        lay_out(member, operation);
    }
}

static bool is_complete(const struct member *member, const struct operation *operation)
{
    for (unsigned i = 0; i < member->layout.lanes; i++) {
        if (member->lanes[i].have < operation->end[i])
            return false;
    }
    return true;
}

static bool keep_unstable(struct member *member, const struct operation *operation)
{
    for (unsigned i = 0; i < member->layout.lanes; i++) {
        if (!lane_keep_unstable(&member->lanes[i], operation))
            return false;
    }
    return true;
}

static void finish(struct operation *operation, const struct failure *failure)
{
    list_remove(&operation->queue);
    if (!failure)
        plan_conclude(operation);
    plan_free(operation);
    operation->finish(operation, failure);
}

/* In order only: after a call on which the ranks disagree, later chunks may meet the wrong partners. */
void member_advance(struct member *member)
{
    while (!list_empty(&member->operations) && !member->trouble.fault) {
        struct operation *operation = list_first(&member->operations, struct operation, queue);

        /* The first chunk's answer shows that all ranks agree, which leaves no excuse for a stray. */
        if (operation->stage.strayed && member->lanes->have > operation->start[0])
            member->trouble = failure_of(FAULT_MISMATCH, "received data that it had not asked for");
        if (member->trouble.fault || !is_complete(member, operation) || !keep_unstable(member, operation))
            return;
        if (operation->stage.last) {
            finish(operation, NULL);
        } else {
            plan_next(operation, &member->trouble);
            lay_out(member, operation);
            plan_waiting(member);
        }
    }
}

void member_init(struct member *member)
{
    *member = (struct member){0};
    list_init(&member->operations);
    list_init(&member->waiting);
}

static void free_lanes(struct member *member)
{
    for (unsigned i = 0; i < member->layout.lanes; i++)
        lane_release(&member->lanes[i], NEVER);
    lanes_free_spares(member);
    free(member->lanes);
    member->lanes = NULL;
    member->layout.lanes = 0;
}

static void unplan(struct member *member)
{
    list_each (struct operation, operation, &member->operations, queue)
        plan_free(operation);
    list_splice(&member->operations, &member->waiting);
    list_splice(&member->waiting, &member->operations);
}

static bool adopt_layout(struct member *member, const struct seal *seal)
{
    const struct layout *layout = &seal->layout;

    unplan(member);
    free_lanes(member);
    member->lanes = calloc(layout->lanes, sizeof *member->lanes);
    if (!member->lanes)
        return false;
    member->layout = *layout;
    member->terms = (struct terms){.rank = member->rank,
                                   .size = member->size,
                                   .widest = max_u64(seal->widest, 1),
                                   .chunk_size = layout->chunk_size,
                                   .burst = wire_burst_size(layout->chunk_size),
                                   .lanes = layout->lanes};
    for (unsigned i = 0; i < layout->lanes; i++) {
        member->lanes[i].member = member;
        member->lanes[i].index = i;
    }
    plan_waiting(member);
    return true;
}

static bool can_replay(const struct member *member, const struct seal *seal)
{
    if (seal->layout.shape != member->layout.shape || seal->layout.chunk_size != member->layout.chunk_size ||
        seal->layout.lanes != member->layout.lanes)
        return false;
    for (unsigned i = 0; i < member->layout.lanes; i++) {
        if (seal->start[i] < member->lanes[i].stable || seal->start[i] > member->lanes[i].have)
            return false;
    }
    return true;
}

void member_start(struct member *member, const struct seal *seal, struct path *const *paths)
{
    if (!member->bound && !adopt_layout(member, seal)) {
        member->trouble = failure_of(FAULT_SYSTEM, "ran out of memory");
        return;
    }
    if (!can_replay(member, seal)) {
        member->trouble = failure_of(FAULT_MISMATCH, "was asked to replay data that it does not have");
        return;
    }
    for (unsigned i = 0; i < member->layout.lanes; i++)
        lane_open(&member->lanes[i], paths[i], seal->stream, seal->start[i]);
}

void member_stop(struct member *member)
{
    for (unsigned i = 0; i < member->layout.lanes; i++)
        lane_close(&member->lanes[i]);
}

void member_abandon(struct member *member, const struct failure *failure)
{
    member_stop(member);
    free_lanes(member);
    unplan(member);
    while (!list_empty(&member->waiting))
        finish(list_first(&member->waiting, struct operation, queue), failure);
}

void member_submit(struct member *member, struct operation *operation)
{
    list_init(&operation->queue);
    list_append(&member->waiting, &operation->queue);
    plan_waiting(member);
}

void member_hurry(struct member *member)
{
    member->hurried = true;
    for (unsigned i = 0; i < member->layout.lanes; i++)
        lane_announce(&member->lanes[i]);
}

bool member_settled(const struct member *member)
{
    for (unsigned i = 0; i < member->layout.lanes; i++) {
        if (member->lanes[i].stable < member->lanes[i].wanted)
            return false;
    }
    return list_empty(&member->operations) && list_empty(&member->waiting);
}

void member_trim(struct member *member)
{
    if (member_settled(member))
        lanes_free_spares(member);
}
