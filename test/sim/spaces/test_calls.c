/* Calls to programs, step by step. `trib_program` is programs/ratelimit.c. */
#include "control/manager/program/programs.h"
#include "test/sim/spaces/rig.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define SPACE rig_space(0, DURABLE)
#define YES (OUTCOME_OK | OUTCOME_APPLIED)

enum {
    MANY = 4000
};

static struct asking {
    struct call_back call;
    char data[PROGRAM_NAME_SIZE + SPACE_CALL_MAX + 2];
} askings[MANY];

static unsigned handled;

/* Counts a key's requests. The request's first letter makes it misbehave, or keep the count for a while. */
static enum trib_answer count(struct trib_context *context, struct trib_question *question)
{
    const char *request = question->request_size ? question->request : " ";
    uint64_t *calls = question->state;

    ck_assert_int_eq(question->fresh, *calls == 0);
    handled++;
    question->reply_size = sprintf(question->reply, "%" PRIu64, ++*calls);
    if (*request == 'l')
        question->reply_size = TRIB_PROGRAM_REPLY_MAX + 1;
    if (*request == 'b' || *request == 'f')
        question->keep_until_ns = *request == 'b' ? context->now_ns + SECOND : 0;
    return *request == 'i' ? TRIB_ANSWER_INVALID : *request == 'n' ? TRIB_ANSWER_NO : TRIB_ANSWER_YES;
}

static enum trib_answer echo(struct trib_context *context, struct trib_question *question)
{
    (void)context;
    memcpy(question->reply, question->request, question->reply_size = question->request_size);
    return TRIB_ANSWER_YES;
}

static void load(struct program_config config,
                 enum trib_answer (*answer)(struct trib_context *, struct trib_question *), size_t state_size)
{
    struct trib_program declared = trib_program;
    struct failure why = {0};

    declared.answer = answer;
    declared.state_size = state_size;
    config.linked = &declared;
    ck_assert_msg(programs_load(rig.site.home->manager, &config, &why), "%s", why.text);
}

static void load_counter(size_t quota)
{
    load((struct program_config){.name = "count", .quota_bytes = quota}, count, sizeof(uint64_t));
}

static void unload(const char *name)
{
    struct failure why = {0};

    ck_assert_msg(programs_unload(rig.site.home->manager, name, &why), "%s", why.text);
}

static struct call_back *start(struct asking *asking, struct space *space, const char *program,
                               const char *key, const char *request)
{
    struct record record = {.code = REQUEST_CALL,
                            .words = {strlen(program)},
                            .data = (const uint8_t *)asking->data,
                            .data_size =
                                snprintf(asking->data, sizeof asking->data, "%s%s", program, request)};

    rig_start(&asking->call, space, key, record);
    return &asking->call;
}

/* The result lasts until the next call. */
static struct call_back *ask(struct space *space, const char *program, const char *key, const char *request)
{
    static struct asking asking;

    return rig_wait(start(&asking, space, program, key, request));
}

static const char *numbered(unsigned number)
{
    static char name[16];

    sprintf(name, "k%04u", number);
    return name;
}

START_TEST(a_handler_runs_once_for_each_request_whatever_the_weather)
{
    bool seen[MANY + 1] = {0};
    uint64_t last[RIG_USERS] = {0};

    load_counter(0);
    rig.world.weather =
        (struct weather){.loss = 0.2, .duplication = 0.3, .reordering = 0.3, .longest_delay = SECOND};
    for (unsigned i = 0; i < MANY; i++) {
        start(&askings[i], rig_space(i % RIG_USERS, DURABLE), "count", "k", " and enough to fill datagrams");
        if (i % 7 == 0)
            rig_run(100 * MICROSECOND);
    }
    for (unsigned i = 0; i < MANY; i++) {
        uint64_t number = strtoull(rig_wait(&askings[i].call)->data, NULL, 10);

        ck_assert(number > last[i % RIG_USERS] && number <= MANY && !seen[number]);
        seen[last[i % RIG_USERS] = number] = true;
    }
    rig_run(3 * SECOND);
    ck_assert_uint_eq(handled, MANY);
    ck_assert_uint_gt(session_totals(&rig.users[0].session).resent, 0);
}

START_TEST(a_crash_leaves_a_call_unknown_and_forgets_the_state)
{
    load_counter(0);
    ck_assert_int_eq(ask(SPACE, "count", "k", "")->answer.outcome, YES);
    ck_assert_int_eq(ask(SPACE, "count", "k", "")->answer.outcome, YES | OUTCOME_FOUND);
    rig.world.weather.loss = 1;
    struct call_back *call = start(askings, SPACE, "count", "k", "");
    rig_run(MILLISECOND);
    rig.world.weather.loss = 0;
    rig_restart(MILLISECOND);
    ck_assert_int_eq(rig_wait(call)->failure.fault, FAULT_UNKNOWN_OUTCOME);
    load_counter(0);
    rig_run(SECOND);
    ck_assert_uint_eq(handled, 2);
    ck_assert_int_eq(ask(rig_space(0, VOLATILE), "count", "k", "")->answer.outcome, YES);
    ck_assert_int_eq(ask(SPACE, "count", "k", "")->answer.outcome, YES);
}

START_TEST(tenants_spaces_programs_and_keys_do_not_share_state)
{
    load_counter(0);
    load((struct program_config){.name = "count2"}, count, TRIB_PROGRAM_STATE_MAX);
    user_stop(&rig.users[1], false);
    user_start(&rig.users[1], rig.site.home, "other", 0);
    rig_word(SPACE, "k", REQUEST_FAA, 7);
    for (const char *const *turn = (const char *[]){"1", "2", NULL}; *turn; turn++) {
        ck_assert_str_eq(ask(SPACE, "count", "k", "")->data, *turn);
        ck_assert_str_eq(ask(SPACE, "count", "", "")->data, *turn);
        ck_assert_str_eq(ask(SPACE, "count2", "k", "")->data, *turn);
        ck_assert_str_eq(ask(rig_space(0, VOLATILE), "count", "k", "")->data, *turn);
        ck_assert_str_eq(ask(rig_space(1, DURABLE), "count", "k", "")->data, *turn);
    }
    ck_assert_str_eq(ask(rig_space(2, DURABLE), "count", "k", "")->data, "3");
    ck_assert_str_eq(rig_read(SPACE, "k"), "7");
}

START_TEST(a_call_that_fails_changes_nothing)
{
    static char longest[SPACE_CALL_MAX + 2];

    load_counter(0);
    load((struct program_config){.name = "echo"}, echo, 0);
    ck_assert_int_eq(ask(SPACE, "count", "k", "no")->answer.outcome, OUTCOME_OK);
    for (const char *const *key = (const char *[]){"k", "new", NULL}; *key; key++) {
        ck_assert_int_eq(ask(SPACE, "count", *key, "invalid")->failure.fault, FAULT_REFUSED);
        ck_assert_ptr_nonnull(strstr(ask(SPACE, "count", *key, "long")->failure.text, "1025 bytes"));
    }
    ck_assert_uint_eq(site_total(&rig.site, "call_states"), 1);
    ck_assert_str_eq(ask(SPACE, "count", "k", "")->data, "2");

    ck_assert_ptr_nonnull(strstr(ask(SPACE, "coun", "k", "t")->failure.text, "not loaded"));
    memset(longest, 'x', SPACE_CALL_MAX);
    ck_assert_str_eq(ask(SPACE, "echo", "k", longest)->data, longest);
    longest[SPACE_CALL_MAX] = 'x';
    ck_assert_int_eq(ask(SPACE, "echo", "k", longest)->failure.fault, FAULT_REFUSED);
    ck_assert_int_eq(rig_ask(SPACE, "k", (struct record){.code = REQUEST_CALL, .words = {5}})->failure.fault,
                     FAULT_REFUSED);
}

/* Returns how many keys found room. */
static unsigned fill(struct space *space, const char *request, const char *limit)
{
    unsigned before = handled, kept = 0;

    for (unsigned i = 0; i < MANY; i++)
        start(&askings[i], space, "count", numbered(i), request);
    for (unsigned i = 0; i < MANY; i++) {
        const struct failure *failure = &rig_wait(&askings[i].call)->failure;

        kept += !failure->fault;
        ck_assert_msg(!failure->fault || (failure->fault == FAULT_FULL && strstr(failure->text, limit)), "%s",
                      failure->text);
    }
    ck_assert_uint_eq(handled - before, kept);
    return kept;
}

START_TEST(a_full_quota_refuses_one_tenants_new_keys_until_old_ones_expire)
{
    load_counter(64 << 10);
    user_stop(&rig.users[1], false);
    user_start(&rig.users[1], rig.site.home, "other", 0);

    unsigned kept = fill(SPACE, "brief", "program's `quota`");
    ck_assert(kept > 1000 && kept <= (64 << 10) / 64);
    ck_assert_str_eq(ask(SPACE, "count", numbered(0), "forget")->data, "2");
    ck_assert_str_eq(ask(SPACE, "count", numbered(0), "brief")->data, "1");
    ck_assert_uint_eq(fill(rig_space(1, DURABLE), "", "program's `quota`"), kept);
    rig_run(2 * SECOND);
    ck_assert_uint_eq(site_total(&rig.site, "call_states"), kept);
    ck_assert_uint_eq(fill(SPACE, "", "program's `quota`"), kept);
    ck_assert_str_eq(askings[0].call.data, "1");
}

START_TEST(a_full_pool_refuses_before_the_handler_runs)
{
    rig.site.home->config.pool_bytes = 6 << 20;
    rig_restart(MILLISECOND);
    load((struct program_config){.name = "count", .quota_bytes = 5 << 20}, count, TRIB_PROGRAM_STATE_MAX);

    unsigned kept = fill(SPACE, "", "no memory left for tenant");
    ck_assert(kept > 0 && kept < MANY);
    ck_assert_str_eq(ask(SPACE, "count", numbered(0), "")->data, "2");
}

START_TEST(an_unload_forgets_the_state_and_frees_its_memory)
{
    load_counter(0);
    ck_assert_uint_eq(fill(SPACE, "", ""), MANY);
    uint64_t held = site_total(&rig.site, "held_bytes");
    unload("count");
    ck_assert_int_eq(ask(SPACE, "count", numbered(0), "")->failure.fault, FAULT_NOT_FOUND);
    load_counter(0);
    ck_assert_str_eq(ask(SPACE, "count", numbered(0), "")->data, "1");
    rig_run(SECOND);
    ck_assert_uint_eq(site_total(&rig.site, "call_states"), 1);
    unload("count");
    rig_run(SECOND);
    ck_assert_uint_eq(site_total(&rig.site, "call_states"), 0);
    ck_assert_uint_lt(site_total(&rig.site, "held_bytes"), held);
}

/* The textbook's bucket. Its level counts parts of a token, of which it gains `rate` in a nanosecond. */
static struct model {
    uint64_t rate, period, burst;
    unsigned __int128 level;
    uint64_t at, granted, denied;
} model;

static enum trib_answer check_against_model(struct trib_context *context, struct trib_question *question)
{
    enum trib_answer answer = trib_program.answer(context, question);
    unsigned __int128 token = (unsigned __int128)model.period * SECOND, full = model.burst * token;
    char text[32] = "", *reply = question->reply;

    memcpy(text, question->request, question->request_size);
    unsigned __int128 wanted = strtoull(text, NULL, 10) * token;
    model.level += (unsigned __int128)(context->now_ns - model.at) * model.rate;
    model.level = model.at && model.level < full ? model.level : full;
    model.at = context->now_ns;
    ck_assert_int_eq(answer, wanted <= model.level ? TRIB_ANSWER_YES : TRIB_ANSWER_NO);
    if (answer == TRIB_ANSWER_YES) {
        model.level -= wanted;
        model.granted++;
        ck_assert_uint_eq(strtoull(reply, NULL, 10), (uint64_t)(model.level / token));
    } else {
        unsigned __int128 each_ms = (unsigned __int128)model.rate * MILLISECOND;
        unsigned __int128 ms = (unsigned __int128)strtoull(reply, &reply, 10) * 1000;

        ms += strtoull(reply + 1, NULL, 10);
        ck_assert(model.level + ms * each_ms >= wanted && model.level + (ms - 1) * each_ms < wanted);
        model.denied++;
    }
    return answer;
}

START_TEST(ratelimit_is_the_textbooks_bucket_to_the_nanosecond)
{
    static const struct model cases[] = {{.rate = 1000, .period = 7, .burst = 5},
                                         {.rate = 999999937, .period = 1, .burst = 1000000},
                                         {.rate = 333, .period = 1, .burst = 1},
                                         {.rate = 1, .period = 31622400, .burst = 1000000000}};

    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct program_config config = {.name = "limit",
                                        .settings = {{.name = "rate"}, {.name = "period"}, {.name = "burst"}},
                                        .setting_count = 3};
        const uint64_t values[] = {cases[i].rate, cases[i].period, cases[i].burst};
        char wanted[32];

        model = cases[i];
        for (unsigned setting = 0; setting < sizeof values / sizeof *values; setting++)
            sprintf(config.settings[setting].text, "%" PRIu64, values[setting]);
        load(config, check_against_model, trib_program.state_size);
        for (unsigned turn = 0; turn < MANY / 2; turn++) {
            sprintf(wanted, "%" PRIu64, world_between(&rig.world, 0, model.burst));
            ask(rig_space(turn % RIG_USERS, DURABLE), "limit", "k", wanted);
            rig_run(world_scale(&rig.world, 1, 50 * MILLISECOND));
        }
        ck_assert(model.granted && model.denied && model.granted + model.denied == MANY / 2);
        unload("limit");
    }
}

Suite *unit_suite(void)
{
    const TTest *tests[] = {a_handler_runs_once_for_each_request_whatever_the_weather,
                            a_crash_leaves_a_call_unknown_and_forgets_the_state,
                            tenants_spaces_programs_and_keys_do_not_share_state,
                            a_call_that_fails_changes_nothing,
                            a_full_quota_refuses_one_tenants_new_keys_until_old_ones_expire,
                            a_full_pool_refuses_before_the_handler_runs,
                            an_unload_forgets_the_state_and_frees_its_memory,
                            ratelimit_is_the_textbooks_bucket_to_the_nanosecond,
                            NULL};

    return rig_suite("calls", tests);
}
