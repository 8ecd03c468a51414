/* A circular, doubly linked list whose nodes live inside their items. A node that is on no list points
 * to itself, so adding and removing are safe to repeat. */
#ifndef PROTO_LIST_H
#define PROTO_LIST_H

#include <stdbool.h>
#include <stddef.h>

struct list {
    struct list *next, *previous;
};

#define container_of(pointer, type, field) ((type *)((char *)(pointer)-offsetof(type, field)))
#define list_first(head, type, field) container_of((head)->next, type, field)

static inline void *list_item(const struct list *head, struct list *node, size_t offset)
{
    return node == head ? NULL : (char *)node - offset;
}

/* The body may remove `item`, but no other. A declaration cannot take parentheses. */
// NOLINTBEGIN(bugprone-macro-parentheses)
#define list_each(type, item, head, field)                                                            \
    for (type *item = list_item(head, (head)->next, offsetof(type, field)), *item##_after;            \
         (item) && (item##_after = list_item(head, (item)->field.next, offsetof(type, field)), true); \
         (item) = item##_after)
// NOLINTEND(bugprone-macro-parentheses)

static inline void list_init(struct list *list)
{
    list->next = list->previous = list;
}

/* For a head: it has no items. For a node: it is on no list. */
static inline bool list_empty(const struct list *list)
{
    return list->next == list;
}

static inline void list_remove(struct list *node)
{
    node->previous->next = node->next;
    node->next->previous = node->previous;
    list_init(node);
}

/* Appends a node that is on no list, and need not have been initialised. */
static inline void list_push(struct list *head, struct list *node)
{
    node->next = head;
    node->previous = head->previous;
    head->previous->next = node;
    head->previous = node;
}

/* Does nothing to a node that is on a list already. */
static inline void list_append(struct list *head, struct list *node)
{
    if (list_empty(node))
        list_push(head, node);
}

/* Moves all of another list's items to the end. */
static inline void list_splice(struct list *head, struct list *other)
{
    if (list_empty(other))
        return;
    other->next->previous = head->previous;
    head->previous->next = other->next;
    other->previous->next = head;
    head->previous = other->previous;
    list_init(other);
}

/* Takes the first node off a list that has one. */
static inline struct list *list_pop(struct list *head)
{
    struct list *node = head->next;

    head->next = node->next;
    node->next->previous = head;
    list_init(node);
    return node;
}

#endif
