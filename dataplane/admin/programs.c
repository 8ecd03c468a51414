#include "dataplane/admin/programs.h"

#include "dataplane/port/ethdev.h"
#include "dataplane/state.h"

struct program_table *dataplane_programs(struct dataplane *dataplane)
{
    return &dataplane->interception.table;
}

/* With NULL, a free place. */
static struct interceptor *interceptor_of(struct dataplane *dataplane, const struct program *program)
{
    for (unsigned i = 0; i < PROGRAMS_MAX; i++)
        if (dataplane->interception.interceptors[i].program == program)
            return &dataplane->interception.interceptors[i];
    return NULL;
}

static void publish(struct dataplane *dataplane, const struct interceptor *left_out)
{
    struct interception *all = &dataplane->interception;
    struct intercept_rules *rules = &all->books[++all->version % 2];

    *rules = (struct intercept_rules){0};
    for (struct interceptor *each = all->interceptors; each < all->interceptors + PROGRAMS_MAX; each++) {
        const struct program *program = each->program;

        if (!program || each == left_out)
            continue;
        rules->interceptors[rules->interceptor_count++] = each;
        for (unsigned i = 0; i < program->match_count; i++)
            rules->matches[rules->match_count++] =
                (struct intercept_match){program->matches[i], i, program->worker, each};
    }
    all->rules = rules->interceptor_count ? rules : NULL;
    slots_publish(dataplane);
}

void intercept_steer(struct dataplane *dataplane)
{
    const struct intercept_rules *rules = dataplane->interception.rules;
    struct steering_target targets[INTERCEPT_MATCHES];
    unsigned count = rules ? rules->match_count : 0;

    for (unsigned i = 0; i < count; i++)
        targets[i] = (struct steering_target){rules->matches[i].server.ip, rules->matches[i].server.port,
                                              (uint16_t)rules->matches[i].worker};
    for (unsigned i = 0; i < DATAPLANE_PORTS; i++) {
        struct port *port = dataplane->slots[i].port;

        if (port && strcmp(port->steering, "rte_flow") == 0)
            steering_follow(&((struct ethdev *)port->state)->steering, targets, count, port->steering_reason,
                            sizeof port->steering_reason);
    }
}

void dataplane_attach(struct dataplane *dataplane, struct program *program)
{
    if (!program->match_count && !program->image->declared.timer)
        return;
    interceptor_init(interceptor_of(dataplane, NULL), program, dataplane->workers[program->worker]);
    publish(dataplane, NULL);
}

/* Its datagrams go on coming to the owner until that has flushed, so that none overtakes what was absorbed.
 */
void dataplane_detach(struct dataplane *dataplane, struct program *program)
{
    struct interceptor *interceptor = interceptor_of(dataplane, program);

    if (interceptor) {
        interceptor->closing = true;
        slots_publish(dataplane);
        while (!interceptor->closed && dataplane->launched)
            usleep(50);
        if (!interceptor->closed)
            dataplane_step(dataplane, program->worker);
        program->stranded = interceptor->holding;
        program->seats[program->worker].wire = NULL;
    }
    publish(dataplane, interceptor);
    if (interceptor)
        interceptor->program = NULL;
}
