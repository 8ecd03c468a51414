/* The spaces whose home this switch is: their tables on the workers, their share of the pool, and the
 * connections that use them. hosting.c keeps the tables, visit.c the clients' links, and show/spaces.c
 * describes both. Control thread only. */
#ifndef CONTROL_MANAGER_SPACE_HOSTING_H
#define CONTROL_MANAGER_SPACE_HOSTING_H

#include "control/manager/pool/pool.h"
#include "dataplane/engine/space/table.h"
#include "proto/message.h"

/* One table, and what the control thread knows of it. */
struct shelf {
    struct table table; /* its worker's, once it has been mailed */
    struct hosted *hosted;
    unsigned worker;
    struct list owed; /* on the list of those that wait for pages which groups still hold */
    unsigned pages_owed;
    struct survey *survey;
    bool surveying;
};

/* One tenant's space. */
struct hosted {
    struct list node, cells;
    const struct space_config *config;
    struct tenant *tenant;
    size_t held_bytes;
    unsigned clients;
    bool emptied;
    struct shelf shelves[];
};

/* One client's use of a space. */
struct visit {
    struct list in_connection, owed;
    struct connection *connection;
    struct hosted *hosted;
    uint32_t ticket, lease_ms;
    struct link *links[LIMIT_SHARDS]; /* NULL while the pool owes their memory */
};

struct hosting {
    struct space_config spaces[2 + MANAGER_SPACES_MAX]; /* with their homes filled in */
    unsigned space_count;
    struct list hosted;
    struct list owed_shelves, owed_visits;
    uint64_t generation, hash_seed, started_at;
    bool running; /* the stored records have been loaded, and tables are mailed as they are made */
    uint64_t strays;
};

struct connection;

void hosting_init(struct manager *manager, const struct manager_config *config, uint64_t now);
void hosting_destroy(struct manager *manager);
void hosting_mail(struct manager *manager, const struct mail *mail);
void hosting_flush(struct manager *manager);

const struct space_config *hosting_find_space(const struct hosting *hosting, const char *name);
bool hosting_is_home(const struct manager *manager, const struct space_config *space);

/* Makes it if need be. NULL if the pool has no room. */
struct hosted *hosting_get(struct manager *manager, const char *tenant, const struct space_config *space);

/* Pool memory that has been reserved, or NULL. It is freed with the manager at the latest. */
void *hosted_draw(struct manager *manager, struct hosted *hosted, size_t bytes);
void hosted_release(struct manager *manager, struct hosted *hosted, struct cell *cell, size_t bytes);

void shelf_post(struct manager *manager, const struct shelf *shelf, struct mail mail);

/* visit.c */
void visit_message(struct manager *manager, struct connection *connection, const struct message *message);
void visit_lost(struct manager *manager, struct connection *connection);
void visit_flush(struct manager *manager);

#endif
