/* How a combine uses its cells. The least that it holds gives every link two sheets each way, which is enough
 * to finish. More go to wider windows and to the tables, and leave again when the pool wants them. */
#include "dataplane/engine/combine/junction.h"

enum {
    WINDOW_BYTES_MAX = 8 << 20, /* of all links together, beyond their least */
    WINDOW_SHARE = 4,           /* when memory is short, windows get one part in so many */
    PAGES_AHEAD = 4,
};

static unsigned sheets_per_cell(unsigned chunk_size)
{
    return COMBINE_PAGE / sheet_size(chunk_size);
}

static unsigned cells_for(unsigned sheets, unsigned chunk_size)
{
    return (sheets + sheets_per_cell(chunk_size) - 1) / sheets_per_cell(chunk_size);
}

size_t combine_cell_size(void)
{
    return sizeof(struct page);
}

struct appetite combine_appetite(unsigned child_count, unsigned chunk_size)
{
    unsigned least = cells_for(2 * SHEETS_LEAST * (child_count + 1), chunk_size);

    return (struct appetite){.least = least,
                             .most = least + WINDOW_BYTES_MAX / COMBINE_PAGE +
                                     WAYS * (RECORDS_LOG_MAX + RECORDS_INDEX_MAX),
                             .lasting = true};
}

static unsigned table_pages(const struct junction *junction)
{
    return records_pages(&junction->ways[WAY_DOWN].records) + records_pages(&junction->ways[WAY_UP].records);
}

/* Ahead of the need, so that records seldom wait for the control thread. */
static unsigned pages_wanted(const struct junction *junction)
{
    unsigned pages = table_pages(junction);

    return junction->bytes_in && !junction->ways[WAY_DOWN].ended ? pages + pages / 4 + PAGES_AHEAD : pages;
}

static unsigned ask(struct junction *junction)
{
    return instance_allowance(&junction->instance, junction->sheet_cells_wanted + pages_wanted(junction));
}

static unsigned cells_spoken_for(const struct junction *junction)
{
    return max_u64(junction->sheet_cell_count, junction->sheet_cells_due) + table_pages(junction);
}

struct page *junction_page(struct junction *junction)
{
    if (cells_spoken_for(junction) >= ask(junction))
        return NULL;
    return container_of(instance_take_cell(&junction->instance), struct page, cell);
}

static struct sheet *sheet_in(const struct junction *junction, struct cell *cell, unsigned index)
{
    return (struct sheet *)(container_of(cell, struct page, cell)->bytes + index * junction->stock.stride);
}

static void add_sheets(struct junction *junction)
{
    struct cell *cell = instance_take_cell(&junction->instance);

    cell->next = junction->sheet_cells;
    junction->sheet_cells = cell;
    junction->sheet_cell_count++;
    for (unsigned i = 0; i < sheets_per_cell(junction->chunk_size); i++) {
        sheet_in(junction, cell, i)->place = NULL;
        list_push(&junction->stock.spare, &sheet_in(junction, cell, i)->spare);
    }
}

/* The other cells have room for its sheets that are in use. */
static void remove_sheets(struct junction *junction)
{
    struct cell *cell = junction->sheet_cells;
    unsigned count = sheets_per_cell(junction->chunk_size);

    for (unsigned i = 0; i < count; i++) {
        if (!sheet_in(junction, cell, i)->place)
            list_remove(&sheet_in(junction, cell, i)->spare);
    }
    for (unsigned i = 0; i < count; i++) {
        const struct sheet *sheet = sheet_in(junction, cell, i);

        if (sheet->place) {
            *sheet->place = container_of(list_pop(&junction->stock.spare), struct sheet, spare);
            memcpy(*sheet->place, sheet, junction->stock.stride);
        }
    }
    junction->sheet_cells = cell->next;
    junction->sheet_cell_count--;
    instance_put_cell(&junction->instance, cell);
}

/* One way of one link. */
struct window {
    unsigned *allowed;
    unsigned held;
    unsigned wish; /* beyond the least. It grows with what has come this way */
};

static struct window window_of(struct junction *junction, unsigned index)
{
    struct arm *arm = &junction->arms[index / 2];
    struct duct *duct = &arm->duct;
    unsigned most = duct_window(duct->chunk_size) - SHEETS_LEAST;

    if (index % 2)
        return (struct window){&duct->allowed, duct_held(duct),
                               arm->end_sent ? 0 : min_u64(4 * duct->sealed, most)};
    return (struct window){&arm->in_allowed, duct->credit - duct->consumed,
                           arm->end_read ? 0 : min_u64(2 * duct->wanted, most)};
}

/* Returns the sheets that all windows wish for, beyond their least. */
static unsigned plan_cells(struct junction *junction)
{
    const struct instance *instance = &junction->instance;
    unsigned wishes = 0, least = instance->appetite.least;

    for (unsigned i = 0; i < 2 * junction->arm_count; i++)
        wishes += window_of(junction, i).wish;
    junction->sheet_cells_wanted = min_u64(
        max_u64(cells_for(2 * SHEETS_LEAST * junction->arm_count + wishes, junction->chunk_size), least),
        least + WINDOW_BYTES_MAX / COMBINE_PAGE);
    ask(junction);

    unsigned room = max_u64(instance->limit, least) - least, pages = pages_wanted(junction);
    unsigned share = max_u64(room / WINDOW_SHARE, max_u64(room, pages) - pages);
    junction->sheet_cells_due = min_u64(junction->sheet_cells_wanted, least + share);
    return wishes;
}

/* Credit is never taken back, so windows that are too wide narrow first, as they empty. */
static void share_sheets(struct junction *junction, unsigned wishes)
{
    unsigned per_cell = sheets_per_cell(junction->chunk_size), windows = 2 * junction->arm_count,
             promised = 0;
    unsigned extra = min_u64(junction->sheet_cells_due * per_cell - SHEETS_LEAST * windows, wishes);

    for (unsigned i = 0; i < windows; i++) {
        struct window window = window_of(junction, i);
        unsigned due = SHEETS_LEAST + (wishes ? window.wish * extra / wishes : 0);

        *window.allowed = max_u64(min_u64(*window.allowed, due), SHEETS_LEAST);
        promised += max_u64(*window.allowed, window.held);
    }
    while (junction->sheet_cell_count > junction->sheet_cells_due &&
           promised <= (junction->sheet_cell_count - 1) * per_cell)
        remove_sheets(junction);
    unsigned left = junction->sheet_cell_count * per_cell - promised;
    for (unsigned i = 0; i < windows; i++) {
        struct window window = window_of(junction, i);
        unsigned due = SHEETS_LEAST + (wishes ? window.wish * extra / wishes : 0);
        unsigned before = max_u64(*window.allowed, window.held);

        *window.allowed = min_u64(due, before + left);
        left -= max_u64(*window.allowed, before) - before;
    }
}

static void shrink_tables(struct junction *junction)
{
    struct way *ways = junction->ways;

    while (table_pages(junction) && cells_spoken_for(junction) > junction->instance.limit &&
           !junction_awaits_cells(junction)) {
        bool up = records_pages(&ways[WAY_UP].records) > records_pages(&ways[WAY_DOWN].records);
        struct page *page = junction_shed(junction, &ways[up ? WAY_UP : WAY_DOWN], false);

        if (!page)
            return;
        instance_put_cell(&junction->instance, &page->cell);
    }
}

void junction_budget(struct junction *junction)
{
    struct instance *instance = &junction->instance;
    unsigned wishes = plan_cells(junction);

    shrink_tables(junction);
    while (junction->sheet_cell_count < junction->sheet_cells_due && instance->idle)
        add_sheets(junction);
    if (junction->sheet_cell_count >= instance->appetite.least)
        share_sheets(junction, wishes);
    instance_promise(instance, junction->sheet_cell_count + table_pages(junction));
}
