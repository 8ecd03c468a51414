/* Fuzzes the reports that switches send each other, and the fabric that is made of them. */
#include "control/topology/atlas.h"
#include "test/fuzz/fuzz.h"

#include <stdlib.h>
#include <sys/param.h>

/* Each report follows a byte that gives its length. */
static void fuzz_reports(const uint8_t *data, size_t size)
{
    static struct atlas atlas;

    for (size_t at = 1, length; at <= size; at += length + 1) {
        length = MIN(data[at - 1], size - at);

        uint8_t *report = fuzz_copy(data + at, length, length);
        atlas_add(&atlas, report, length);
        free(report);
    }

    json_t *fabric = atlas_describe(&atlas, "asked");
    fuzz_require(json_array_size(json_object_get(fabric, "switches")) >= atlas.count,
                 "every switch that reported is shown");
    fuzz_require(json_dumpb(fabric, NULL, 0, 0) > 0, "the fabric is valid JSON");
    json_decref(fabric);
    atlas_clear(&atlas);
}

const struct target targets[] = {{"reports", fuzz_reports}, {0}};
