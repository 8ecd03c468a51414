/* How tribctl and tribd run a capture. With its request tribctl hands over one end of a SOCK_SEQPACKET pair,
 * in which the compiled filter waits, if there is one. tribd answers with the ports, and sends a
 * capture_offer through the pair, together with the descriptor of the rings. The capture lasts until its
 * duration is over or tribctl shuts the pair down. Then tribd sends one byte and closes its end; without that
 * byte it has stopped. */
#ifndef CONTROL_COMMON_CAPTURE_H
#define CONTROL_COMMON_CAPTURE_H

#include <stdint.h>

enum {
    CAPTURE_LAYOUT = 1 /* of dataplane/mirror/ring.h */
};

struct capture_offer {
    uint32_t layout;
    uint32_t rings;
    uint64_t capacity;
};

#endif
