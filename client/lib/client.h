/* What stands behind trib.h's handles. Everything in them is guarded by the client's lock, except the
 * atomic fields, which let the background thread see that it is not needed without taking it. */
#ifndef CLIENT_LIB_CLIENT_H
#define CLIENT_LIB_CLIENT_H

#include "client/lib/socket.h"
#include "proto/space/space.h"

#include <pthread.h>

enum {
    CLIENT_SPARES = 4096
};

enum background_state {
    BACKGROUND_WATCHING, /* wakes now and then to see whether calls have stopped */
    BACKGROUND_SERVING,  /* waits on the socket */
    BACKGROUND_PARKED,   /* a long call is serving it, and will say when it ends */
};

enum wait_end {
    WAIT_DONE,
    WAIT_EXPIRED,
    WAIT_INTERRUPTED, /* by the application's hook */
};
#define INTERRUPTED "the wait was interrupted"

struct progress {
    pthread_mutex_t lock;
    pthread_cond_t changed; /* for callers that wait while another drives */
    pthread_t thread;
    int background_bell, driver_bell; /* eventfds */
    _Atomic enum background_state background;
    _Atomic bool driven, stopping;
    _Atomic uint64_t calls;
    _Atomic unsigned unattended; /* non-blocking requests in progress */
    bool driver_asleep;
    unsigned followers;
    uint64_t deadline;
    trib_wait_hook hook;
    void *hook_context;
    uint64_t hook_interval;
    bool closing, abandoned; /* one interruption of trib_disconnect() ends all its waits */
};

struct trib_client {
    struct progress progress;
    struct udp_socket socket;
    struct session session;
    unsigned fork_count;
    struct homes homes;
    struct list groups, spaces, combines;
    bool polled; /* the application has asked for finished_fd */
    int finished_fd;
    unsigned finished; /* non-blocking requests not yet collected */
    unsigned spare_count;
    trib_request *spares[CLIENT_SPARES];
};

struct trib_group {
    trib_client *client;
    struct list node, requests;
    struct membership membership;
};

/* client.c. On TRIB_OK the caller holds the lock. */
trib_status client_enter(trib_client *client);
void client_exit(trib_client *client);
trib_status client_random(uint64_t *value);
/* group.c. Fills what a membership needs before session_join(). */
trib_status group_prepare(struct membership *membership, const trib_group_options *options);
/* The rest of group.c needs the lock. */
#define GROUP_ERROR "group \"%s\": %s"
trib_status group_close(trib_group *group);
/* After WAIT_INTERRUPTED: fails the group, or its forming, on every rank. */
void group_interrupt(trib_group *group);

/* progress.c. The last four need the lock. */
uint64_t progress_now(void);
uint64_t progress_deadline(uint32_t timeout_ms);
trib_status progress_start(trib_client *client);
void progress_stop(trib_client *client);
/* Serves the connection on this thread until `done` or the deadline, and returns `done`. */
bool progress_until(trib_client *client, bool (*done)(const void *subject), const void *subject,
                    uint64_t deadline);
/* The same, but it lets go of the lock now and then to call the application's hook. Every wait that can be
 * long uses this one. */
enum wait_end progress_wait(trib_client *client, bool (*done)(const void *subject), const void *subject,
                            uint64_t deadline);
/* Sends what was just queued, and leaves the rest to whoever serves the connection. */
void progress_hand_over(trib_client *client);
/* The same, but while calls keep coming it leaves the sending to the next that waits. */
void progress_defer(trib_client *client);

#endif
