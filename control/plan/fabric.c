#include "control/plan/fabric.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <limits.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    HOPS_MAX = 200,
    NO_WAY = UINT8_MAX,
};

/* From names to places. */
struct index {
    struct names keys;
    int *places;
};

struct fabric {
    const char *origin;
    struct names switches;
    size_t link_count, place_count;
    int (*links)[2];
    int *switch_at; /* for each place */
    struct index hosts, short_names, ports;
};

static const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));

    return text && *text ? text : NULL;
}

static int index_find(const struct index *index, const char *key)
{
    int number = key && index->places ? names_find(&index->keys, key) : -1;

    return number < 0 ? FABRIC_UNKNOWN : index->places[number];
}

static void index_add(struct index *index, const char *key, int place)
{
    if (!key)
        return;

    int known = index_find(index, key), number = names_add(&index->keys, key);

    index->places = plan_resize(index->places, index->keys.count, sizeof(int));
    index->places[number] = known == FABRIC_UNKNOWN || known == place ? place : FABRIC_AMBIGUOUS;
}

static void index_free(struct index *index)
{
    names_free(&index->keys);
    free(index->places);
}

static struct phrase without_domain(const char *name)
{
    return phrase_of("%.*s", (int)strcspn(name, "."), name);
}

static int add_place(struct fabric *fabric, const char *switch_name)
{
    fabric->switch_at[fabric->place_count] = names_add(&fabric->switches, switch_name);
    return (int)fabric->place_count++;
}

/* Entries of one switch with one MAC address are one host. */
static bool add_host(struct fabric *fabric, const json_t *host, struct index *occupied)
{
    const char *name = text_at(host, "name"), *port = text_at(host, "port"), *at = text_at(host, "switch");
    int place = index_find(&fabric->hosts, text_at(host, "mac"));

    if (!at)
        return complain("%s: one of \"hosts\" has no \"switch\"", fabric->origin);
    if (place < 0 || fabric->switch_at[place] != names_find(&fabric->switches, at))
        place = add_place(fabric, at);
    index_add(&fabric->hosts, name, place);
    index_add(&fabric->hosts, text_at(host, "address"), place);
    index_add(&fabric->hosts, text_at(host, "mac"), place);
    index_add(&fabric->short_names, name ? without_domain(name).text : NULL, place);
    index_add(&fabric->ports, port, place);
    index_add(occupied, port ? phrase_of("%s\n%s", at, port).text : NULL, place);
    return true;
}

/* A host that has sent nothing yet is known only by the name of its port. */
static bool add_link(struct fabric *fabric, const json_t *link, const struct index *occupied)
{
    const char *at = text_at(link, "switch"), *peer = text_at(link, "peer"), *port = text_at(link, "port");
    const char *kind = text_at(link, "peer_kind"), *state = text_at(link, "state");

    if (!at)
        return complain("%s: one of \"links\" has no \"switch\"", fabric->origin);
    if (state && strcmp(state, "forwarding") != 0)
        return true;
    if (peer && (!kind || strcmp(kind, "switch") == 0)) {
        fabric->links[fabric->link_count][0] = names_add(&fabric->switches, at);
        fabric->links[fabric->link_count++][1] = names_add(&fabric->switches, peer);
    } else if (port && index_find(occupied, phrase_of("%s\n%s", at, port).text) == FABRIC_UNKNOWN) {
        index_add(&fabric->ports, port, add_place(fabric, at));
    }
    return true;
}

struct fabric *fabric_create(const json_t *topology, const char *origin)
{
    if (json_array_size(topology) == 1)
        topology = json_array_get(topology, 0);

    const json_t *hosts = json_object_get(topology, "hosts"), *links = json_object_get(topology, "links");
    struct fabric *fabric = plan_allocate(1, sizeof *fabric);
    struct index occupied = {0};
    bool good =
        (json_is_array(hosts) && json_is_array(links)) ||
        complain("%s lacks the lists \"hosts\" and \"links\"; make it with `tribctl --json topology show`",
                 origin);

    fabric->origin = origin;
    fabric->links = plan_allocate(json_array_size(links), sizeof *fabric->links);
    fabric->switch_at = plan_allocate(json_array_size(hosts) + json_array_size(links), sizeof(int));
    for (size_t i = 0; good && i < json_array_size(hosts); i++)
        good = add_host(fabric, json_array_get(hosts, i), &occupied);
    for (size_t i = 0; good && i < json_array_size(links); i++)
        good = add_link(fabric, json_array_get(links, i), &occupied);
    if (good && fabric->switches.count > PLAN_SWITCHES_MAX)
        good = complain("%s has more than %d switches, the limit", origin, PLAN_SWITCHES_MAX);
    index_free(&occupied);
    if (good)
        return fabric;
    fabric_destroy(fabric);
    return NULL;
}

struct fabric *fabric_load(const char *path)
{
    char *text = plan_read(path);
    json_error_t error;
    json_t *topology = text ? json_loads(text, JSON_REJECT_DUPLICATES, &error) : NULL;
    struct fabric *fabric = topology ? fabric_create(topology, path) : NULL;

    if (text && !topology)
        complain("%s:%d: %s; make the file with `tribctl --json topology show`", path, error.line,
                 error.text);
    json_decref(topology);
    free(text);
    return fabric;
}

void fabric_destroy(struct fabric *fabric)
{
    if (!fabric)
        return;
    names_free(&fabric->switches);
    index_free(&fabric->hosts);
    index_free(&fabric->short_names);
    index_free(&fabric->ports);
    free(fabric->links);
    free(fabric->switch_at);
    free(fabric);
}

static int find_address(const struct fabric *fabric, const struct sockaddr *address)
{
    char text[NI_MAXHOST];

    if (!address || (address->sa_family != AF_INET && address->sa_family != AF_INET6))
        return FABRIC_UNKNOWN;

    socklen_t size = address->sa_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
    return getnameinfo(address, size, text, sizeof text, NULL, 0, NI_NUMERICHOST) == 0
               ? index_find(&fabric->hosts, text)
               : FABRIC_UNKNOWN;
}

/* A machine's own name often resolves to a loopback address. */
static int find_this_machine(const struct fabric *fabric, const char *host)
{
    char own[HOST_NAME_MAX + 1] = "";
    struct ifaddrs *interfaces;
    int place = FABRIC_UNKNOWN;

    if (gethostname(own, sizeof own - 1) != 0 || strcasecmp(own, host) != 0 || getifaddrs(&interfaces) != 0)
        return place;
    for (const struct ifaddrs *one = interfaces; one && place == FABRIC_UNKNOWN; one = one->ifa_next)
        place = find_address(fabric, one->ifa_addr);
    freeifaddrs(interfaces);
    return place;
}

static int resolve(const struct fabric *fabric, const char *host)
{
    struct addrinfo *answers,
        hints = {.ai_socktype = SOCK_DGRAM, .ai_flags = strchr(host, ':') ? AI_NUMERICHOST : 0};
    int place = FABRIC_UNKNOWN;

    if (getaddrinfo(host, NULL, &hints, &answers) != 0)
        return place;
    for (const struct addrinfo *answer = answers; answer && place == FABRIC_UNKNOWN; answer = answer->ai_next)
        place = find_address(fabric, answer->ai_addr);
    freeaddrinfo(answers);
    return place;
}

/* One of two names may lack the domain, but two domains must agree. A port's name comes last: it says what
 * should be plugged in there, and the others say what is. */
int fabric_find(const struct fabric *fabric, const char *host)
{
    struct in_addr address;
    bool named = inet_pton(AF_INET, host, &address) != 1;
    int place = index_find(&fabric->hosts, host);

    if (place == FABRIC_UNKNOWN && named)
        place = strchr(host, '.') ? index_find(&fabric->hosts, without_domain(host).text)
                                  : index_find(&fabric->short_names, host);
    if (place == FABRIC_UNKNOWN)
        place = resolve(fabric, host);
    if (place == FABRIC_UNKNOWN)
        place = find_this_machine(fabric, host);
    if (place == FABRIC_UNKNOWN)
        place = index_find(&fabric->ports, host);
    return place;
}

static bool find_all(const struct fabric *fabric, const struct names *hosts, int needed, int *places)
{
    for (int host = 0; host < hosts->count; host++) {
        const char *name = hosts->names[host];

        places[host] = fabric_find(fabric, name);
        if (places[host] < 0 && host >= needed)
            continue;
        if (places[host] == FABRIC_AMBIGUOUS)
            return complain(
                "\"%.80s\" fits several hosts or ports in %s; name the host by its address, or give it "
                "that \"name\" in a saved topology",
                name, fabric->origin);
        if (places[host] < 0)
            return complain(
                "host \"%.80s\" is not in %s, by name, address or port; let it send a packet through "
                "its switch, or add it to a saved topology",
                name, fabric->origin);
        for (int other = 0; other < host; other++) {
            if (places[other] == places[host])
                return complain("\"%.80s\" and \"%.80s\" are one host in %s; use one of the names throughout",
                                hosts->names[other], name, fabric->origin);
        }
    }
    return true;
}

/* The links from one switch to each, or -1. */
static int *hops_from(const struct fabric *fabric, int start)
{
    int *hops =
        memset(plan_allocate(fabric->switches.count, sizeof(int)), -1, fabric->switches.count * sizeof(int));
    bool grew = true;

    hops[start] = 0;
    for (int far = 0; grew && far < HOPS_MAX; far++) {
        grew = false;
        for (size_t end = 0; end < 2 * fabric->link_count; end++) {
            const int *link = fabric->links[end / 2];

            if (hops[link[end % 2]] == far && hops[link[1 - end % 2]] < 0) {
                hops[link[1 - end % 2]] = far + 1;
                grew = true;
            }
        }
    }
    return hops;
}

/* Puts the hosts that are gone as far away as any two others are, and at least in another rack. */
static void guess_missing(const struct names *hosts, uint8_t *distances)
{
    size_t count = hosts->count;
    uint8_t farthest = FABRIC_RACK_DISTANCE + 2;
    struct phrase gone = {""};

    for (size_t i = 0; i < count * count; i++)
        farthest = distances[i] != NO_WAY && distances[i] > farthest ? distances[i] : farthest;
    for (size_t host = 0; host < count; host++) {
        if (distances[host] == NO_WAY)
            phrase_list(&gone, hosts->names[host]);
    }
    for (size_t i = 0; i < count * count; i++)
        distances[i] = distances[i] == NO_WAY ? farthest : distances[i];
    if (*gone.text)
        complain("the cost before is an estimate, since the topology has no way to %s", gone.text);
}

uint8_t *fabric_distances(const struct fabric *fabric, const struct names *hosts, int needed, int *places)
{
    if (!find_all(fabric, hosts, needed, places))
        return NULL;

    int count = hosts->count;
    uint8_t *distances = plan_allocate((size_t)count * count, 1);
    int **hops = plan_allocate(fabric->switches.count, sizeof *hops);
    bool joined = true;

    for (int one = 0; one < count && joined; one++) {
        int from = places[one] < 0 ? -1 : fabric->switch_at[places[one]];

        if (from >= 0 && !hops[from])
            hops[from] = hops_from(fabric, from);
        for (int other = 0; other < count && joined; other++) {
            int to = places[other] < 0 ? -1 : fabric->switch_at[places[other]];
            int between = from < 0 || to < 0 ? -1 : hops[from][to];

            if (one != other)
                distances[(size_t)one * count + other] =
                    between < 0 ? NO_WAY : between + FABRIC_RACK_DISTANCE;
            if (between < 0 && one < needed && other < needed)
                joined =
                    complain("no forwarding links join %.80s on %.80s and %.80s on %.80s in %s; see `tribctl "
                             "topology show`, or leave one out of --hosts",
                             hosts->names[one], fabric->switches.names[from], hosts->names[other],
                             fabric->switches.names[to], fabric->origin);
        }
    }
    for (int i = 0; i < fabric->switches.count; i++)
        free(hops[i]);
    free(hops);
    if (!joined) {
        free(distances);
        return NULL;
    }
    guess_missing(hosts, distances);
    return distances;
}
