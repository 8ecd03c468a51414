/* Fuzz targets for what tribctl reads: a switch's replies, and the files of `tribctl plan`. */
#include "control/ctl/display.h"
#include "control/plan/fabric.h"
#include "control/plan/hosts.h"
#include "control/plan/matrix.h"
#include "test/fuzz/fuzz.h"

#include <stdlib.h>
#include <string.h>

static void fuzz_replies(const uint8_t *data, size_t size)
{
    json_t *rows = json_loadb((const char *)data, size, 0, NULL);
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);

    if (json_is_array(rows)) {
        display_table(stream, rows);
        display_record(stream, json_array_get(rows, 0));
    }
    fclose(stream);
    fuzz_require(!memchr(text, '\033', length), "no escape reaches the terminal");
    free(text);
    json_decref(rows);
}

static void fuzz_matrix(const uint8_t *data, size_t size)
{
    struct matrix matrix = {0};

    if (matrix_read(&matrix, fuzz_file(data, size))) {
        int ends = matrix.kind == MATRIX_OF_RANKS ? matrix.ranks : matrix.hosts.count;

        for (size_t i = 0; i < matrix.count; i++) {
            const struct pair *pair = &matrix.pairs[i];

            fuzz_require(pair->from >= 0 && pair->from < ends && pair->to >= 0 && pair->to < ends,
                         "a pair's ends exist");
            fuzz_require(pair->bytes >= 0 && pair->bytes < 1e300, "its bytes can be added up");
        }
    }
    matrix_free(&matrix);
}

static void fuzz_hosts(const uint8_t *data, size_t size)
{
    struct hosts *hosts = calloc(1, sizeof *hosts);

    if (hosts_read(hosts, fuzz_file(data, size), 1))
        fuzz_require(hosts->names.count <= PLAN_HOSTS_MAX, "hosts stay within their limit");
    names_free(&hosts->names);
    free(hosts);
}

static void fuzz_fabric(const uint8_t *data, size_t size)
{
    fabric_destroy(fabric_load(fuzz_file(data, size)));
}

const struct target targets[] = {
    {"replies", fuzz_replies}, {"matrix", fuzz_matrix}, {"hosts", fuzz_hosts}, {"fabric", fuzz_fabric}, {0}};
