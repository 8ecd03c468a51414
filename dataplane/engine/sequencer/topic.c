/* Ordered multicast. A subscriber is a place in its topic's history, so publishing copies a message once and
 * never waits for anyone. */
#include "dataplane/engine/space/table.h"

struct posting {
    struct heap_block block;
    uint16_t size;
    struct posting *next;
    uint8_t data[];
};

/* The history holds the stamps from `last - count + 1` to `last`. */
struct topic {
    struct sequence sequence;
    uint64_t born; /* `last` when this switch started */
    struct posting *oldest, *newest;
    uint64_t count, bytes;
    struct list subscribers, remembering;
};

struct subscriber {
    struct heap_block block;
    uint32_t id;
    struct topic *topic;
    struct link *link;
    struct list in_topic, in_link, due;
    uint64_t seen;           /* the stamp before the next to send */
    struct posting *posting; /* the next, as long as the history has it */
    uint64_t sent, credit;
};

_Static_assert(sizeof(struct posting) + SPACE_MESSAGE_MAX <= HEAP_BLOCK_MAX, "a message must fit a block");

struct sequence *topic_create(struct table *table, const struct name *name, uint64_t last)
{
    struct topic *topic =
        index_create(&table->sequencer.topics, &table->heap, name, sizeof *topic, sizeof *topic + name->size);

    if (!topic)
        return NULL;
    sequence_start(&topic->sequence, last);
    topic->born = last;
    list_init(&topic->subscribers);
    list_init(&topic->remembering);
    index_insert(&table->sequencer.topics, &table->heap, &topic->sequence.entry);
    return &topic->sequence;
}

static struct topic *find_or_create(struct table *table, const struct name *name)
{
    struct topic *topic = index_find(&table->sequencer.topics, name);

    return topic ? topic : (struct topic *)topic_create(table, name, table->config.floor);
}

/* The last stamp that has left the history. */
static uint64_t forgotten(const struct topic *topic)
{
    return topic->sequence.last - topic->count;
}

static size_t posting_bytes(size_t size)
{
    return heap_class_size(heap_class(sizeof(struct posting) + size));
}

static void forget_oldest(struct table *table, struct topic *topic)
{
    struct posting *posting = topic->oldest;

    topic->oldest = posting->next;
    topic->count--;
    topic->bytes -= posting_bytes(posting->size);
    table->sequencer.history_bytes -= posting_bytes(posting->size);
    heap_free(&table->heap, posting);
}

static void review(struct subscriber *subscriber)
{
    if (subscriber->seen < subscriber->topic->sequence.last && subscriber->sent < subscriber->credit &&
        list_empty(&subscriber->due)) {
        list_append(&subscriber->link->listener.due, &subscriber->due);
        link_wake(subscriber->link);
    }
}

/* Topics take turns, a page's worth each. */
bool topics_shed(struct table *table)
{
    struct list *remembering = &table->sequencer.remembering;

    if (list_empty(remembering))
        return false;
    struct topic *topic = container_of(list_pop(remembering), struct topic, remembering);
    for (uint64_t bytes = topic->bytes; topic->count && bytes - topic->bytes < PAGE_ROOM;)
        forget_oldest(table, topic);
    if (topic->count)
        list_append(remembering, &topic->remembering);
    return true;
}

static void append(struct table *table, struct topic *topic, struct posting *posting)
{
    while (table->sequencer.history_bytes > table->config.histories_bytes)
        topics_shed(table);
    posting->next = NULL;
    *(topic->count++ ? &topic->newest->next : &topic->oldest) = posting;
    topic->newest = posting;
    list_append(&table->sequencer.remembering, &topic->remembering);
    topic->bytes += posting_bytes(posting->size);
    table->sequencer.history_bytes += posting_bytes(posting->size);
    topic->sequence.sure = ++topic->sequence.last;
    list_each (struct subscriber, subscriber, &topic->subscribers, in_topic) {
        table->effort++;
        if (subscriber->seen + 1 == topic->sequence.last)
            subscriber->posting = posting;
        review(subscriber);
    }
    while (topic->bytes > table->config.history_bytes && topic->count > 1)
        forget_oldest(table, topic);
}

/* A message that subscribers have seen cannot be taken back, so it waits for its ceiling before it is
 * stamped. */
bool topic_publish(struct link *link, const struct request *request)
{
    struct table *table = link->config.table;

    if (!table_owns(table, &request->name))
        return link_say(link, OUTCOME_INVALID, 0);
    struct topic *topic = index_find(&table->sequencer.topics, &request->name);
    if (table->disk_tight && !(topic && topic->sequence.stored))
        return link_probe(link);
    if (!topic && !(topic = find_or_create(table, &request->name)))
        return link_short(link);
    uint64_t stamp = topic->sequence.last + 1;
    if (!stamp)
        return link_say(link, OUTCOME_EXHAUSTED, 0);
    if (!sequence_cover(table, &topic->sequence, STORED_TOPIC, stamp) || stamp > topic->sequence.safe)
        return sequence_wait(link, &topic->sequence);

    struct posting *posting = heap_allocate(&table->heap, sizeof *posting + request->record.data_size);
    if (!posting)
        return link_short(link);
    posting->size = request->record.data_size;
    memcpy(posting->data, request->record.data, posting->size);
    append(table, topic, posting);
    return link_say(link, OUTCOME_OK, stamp);
}

/* A topic that was only subscribed to leaves nothing behind. */
static void drop_if_unused(struct table *table, struct topic *topic)
{
    const struct sequence *sequence = &topic->sequence;

    if (list_empty(&topic->subscribers) && !sequence->stored && sequence->ceiling == sequence->safe) {
        index_remove(&table->sequencer.topics, &topic->sequence.entry);
        heap_free(&table->heap, topic);
    }
}

bool topic_subscribe(struct link *link, const struct request *request)
{
    struct table *table = link->config.table;
    const uint64_t *words = request->record.words;

    if (!table_owns(table, &request->name))
        return link_say(link, OUTCOME_INVALID, 0);
    struct subscriber *subscriber = heap_allocate(&table->heap, sizeof *subscriber);
    struct topic *topic = subscriber ? find_or_create(table, &request->name) : NULL;
    if (!topic) {
        if (subscriber)
            heap_free(&table->heap, subscriber);
        return link_short(link);
    }
    *subscriber = (struct subscriber){.block = subscriber->block,
                                      .id = (uint32_t)words[0],
                                      .topic = topic,
                                      .link = link,
                                      .seen = words[2] ? words[2] - 1 : topic->sequence.last,
                                      .credit = words[1]};
    list_init(&subscriber->in_topic);
    list_init(&subscriber->in_link);
    list_init(&subscriber->due);
    list_append(&topic->subscribers, &subscriber->in_topic);
    list_append(&link->listener.subscribers, &subscriber->in_link);
    if (subscriber->seen < topic->sequence.last) {
        subscriber->posting = topic->oldest;
        for (uint64_t stamp = forgotten(topic); stamp < subscriber->seen; stamp++, table->effort++)
            subscriber->posting = subscriber->posting->next;
    }
    review(subscriber);
    return link_say(link, OUTCOME_OK, subscriber->seen + 1);
}

static void unsubscribe(struct table *table, struct subscriber *subscriber)
{
    list_remove(&subscriber->in_topic);
    list_remove(&subscriber->in_link);
    list_remove(&subscriber->due);
    drop_if_unused(table, subscriber->topic);
    heap_free(&table->heap, subscriber);
}

static struct subscriber *find_subscriber(struct link *link, const struct request *request)
{
    struct topic *topic = index_find(&link->config.table->sequencer.topics, &request->name);

    if (!topic)
        return NULL;
    list_each (struct subscriber, subscriber, &topic->subscribers, in_topic) {
        link->config.table->effort++;
        if (subscriber->link == link && subscriber->id == request->record.words[0])
            return subscriber;
    }
    return NULL;
}

bool topic_adjust(struct link *link, const struct request *request)
{
    struct subscriber *subscriber = find_subscriber(link, request);

    if (subscriber && request->record.code == REQUEST_CREDIT) {
        subscriber->credit = request->record.words[1];
        review(subscriber);
    } else if (subscriber) {
        unsubscribe(link->config.table, subscriber);
    }
    return link_say(link, OUTCOME_OK, 0);
}

void listener_init(struct listener *listener)
{
    list_init(&listener->subscribers);
    list_init(&listener->due);
}

static void deliver(struct subscriber *subscriber)
{
    const struct topic *topic = subscriber->topic;
    struct record news = {.code = REPLY_MESSAGE, .words = {subscriber->id, subscriber->seen + 1}};

    if (subscriber->seen < forgotten(topic)) {
        bool restarted = subscriber->seen < topic->born;

        news.code = REPLY_GAP;
        news.words[2] = (restarted ? topic->born : forgotten(topic)) - subscriber->seen;
        news.words[3] = restarted;
        subscriber->seen += news.words[2];
        subscriber->posting = topic->oldest;
    } else {
        news.data = subscriber->posting->data;
        news.data_size = subscriber->posting->size;
        subscriber->seen++;
        subscriber->posting = subscriber->posting->next;
    }
    subscriber->sent++;
    pipe_write(&subscriber->link->pipe, &news);
}

/* Deliveries leave a quarter of the pipe to answers, so that a busy topic cannot hold up requests or
 * renewals. */
void listener_tell(struct link *link)
{
    struct list *due = &link->listener.due;

    while (!list_empty(due) && pipe_room(&link->pipe) >= PIPE_RING / 4) {
        struct subscriber *subscriber = container_of(list_pop(due), struct subscriber, due);

        if (subscriber->seen < subscriber->topic->sequence.last && subscriber->sent < subscriber->credit) {
            deliver(subscriber);
            list_append(due, &subscriber->due);
        }
    }
}

void listener_leave(struct link *link)
{
    list_each (struct subscriber, subscriber, &link->listener.subscribers, in_link)
        unsubscribe(link->config.table, subscriber);
}

bool topic_describe(const struct table *table, const struct entry *entry, struct survey_row *row)
{
    const struct topic *topic = (const struct topic *)entry;

    row->sequence.oldest = topic->count ? forgotten(topic) + 1 : 0;
    row->sequence.history_bytes = topic->bytes;
    for (const struct list *node = topic->subscribers.next; node != &topic->subscribers; node = node->next)
        row->sequence.subscribers++;
    return sequence_describe(table, entry, row);
}
