/* trib.h: loading programs' operators. */
#include "client/lib/operator.h"

#include "client/lib/error.h"
#include "proto/program/image.h"
#include "proto/text.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    LOADED_MAX = sizeof loaded_ops / sizeof *loaded_ops
};

_Static_assert((int)OPERATOR_NAME_SIZE == (int)PROGRAM_NAME_SIZE &&
                   (int)OPERATOR_ELEMENT_MAX == (int)PROGRAM_ELEMENT_MAX,
               "whatever the loader takes can be named on the wire");

static struct {
    char *source; /* as it was first asked for */
    struct program_image *image;
} origins[LOADED_MAX];

/* A fork must not catch it held. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
    pthread_mutex_unlock(&lock);
}

static void guard_forks(void)
{
    pthread_atfork(take_lock, drop_lock, drop_lock);
}

static trib_type type_named(const char *name)
{
    for (unsigned type = 1; name && reduce_type_name(type); type++) {
        if (strcmp(reduce_type_name(type), name) == 0)
            return (trib_type)type;
    }
    return TRIB_U8;
}

/* On TRIB_OK with a new `index`, the image is kept. */
static trib_status adopt(const char *source, struct program_image *image, const char *name, unsigned *index)
{
    const struct trib_operator *code = program_image_operator(image, name);
    char shown[2][FAILURE_TEXT_SIZE / 2];

    if (!code) {
        text_escape(shown[0], sizeof shown[0], image->path);
        text_escape(shown[1], sizeof shown[1], name);
        return error_set(TRIB_ERR_ARGUMENT, "%s has no operator \"%s\"%s%s", shown[0], shown[1],
                         image->operator_count ? "; write PROGRAM:NAME for one such as " : "",
                         image->operator_count ? image->operators[0].name : "");
    }
    for (*index = 0; *index < loaded_op_count; ++*index) {
        if (origins[*index].image->digest == image->digest && strcmp(loaded_ops[*index].info.name, name) == 0)
            return TRIB_OK;
    }
    if (*index == LOADED_MAX)
        return error_set(TRIB_ERR_ARGUMENT, "a process can load %d operators at most", LOADED_MAX);
    if (!(origins[*index].source = strdup(source)))
        return error_set(TRIB_ERR_SYSTEM, "out of memory");
    origins[*index].image = image;
    loaded_ops[*index] = (struct loaded_op){{code->name, code->version, type_named(code->input_type),
                                             type_named(code->output_type), code->input_size,
                                             code->partial_size, code->output_size, code},
                                            operator_reducer(code)};
    loaded_op_count = *index + 1;
    return TRIB_OK;
}

/* Returns the length of the program's part, or 0 if the operator's is no name. */
static size_t split(const char *source, char name[PROGRAM_NAME_SIZE])
{
    const char *last = strrchr(source, '/') ? strrchr(source, '/') + 1 : source, *colon = strrchr(last, ':');
    const char *start = colon ? colon + 1 : last;
    size_t length = strlen(start);

    if (!colon && length > strlen(".so") && strcmp(start + length - strlen(".so"), ".so") == 0)
        length -= strlen(".so");
    if (length >= PROGRAM_NAME_SIZE)
        return 0;
    *(char *)mempcpy(name, start, length) = '\0';
    if (!program_name_is_valid(name))
        return 0;
    return colon ? (size_t)(colon - source) : strlen(source);
}

static trib_status load(const char *source, unsigned *index)
{
    char name[PROGRAM_NAME_SIZE];
    size_t length = split(source, name);
    union reduce_environment saved;
    struct failure why;

    for (*index = 0; *index < loaded_op_count; ++*index) {
        if (strcmp(origins[*index].source, source) == 0)
            return TRIB_OK;
    }
    /* Checked first, so that a word which could name no operator loads nothing. */
    if (!length)
        return error_set(TRIB_ERR_ARGUMENT,
                         "an operator is given as NAME or PROGRAM:NAME, where NAME has " PROGRAM_NAME_RULE);
    char *file = strndup(source, length);
    if (!file)
        return error_set(TRIB_ERR_SYSTEM, "out of memory");
    /* Loading code that was built with -ffast-math may turn flush-to-zero on. */
    reduce_enter(&saved);
    struct program_image *image = program_image_open(file, false, &why);
    reduce_leave(&saved);
    free(file);
    if (!image)
        return error_set(TRIB_ERR_ARGUMENT, "this host cannot load the operator \"%s\": %s", name, why.text);
    trib_status status = adopt(source, image, name, index);
    if (status != TRIB_OK || origins[*index].image != image)
        program_image_close(image);
    return status;
}

trib_status trib_op_load(const char *source, trib_op *op)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    unsigned index;

    if (!source || !op)
        return error_set(TRIB_ERR_ARGUMENT, "trib_op_load: an argument is NULL");
    pthread_once(&once, guard_forks);
    take_lock();
    trib_status status = load(source, &index);
    drop_lock();
    if (status == TRIB_OK)
        *op = (trib_op)(TRIB_OP_FIRST_LOADED + index);
    return status;
}

trib_status operator_enlist(struct operator_set *set, trib_op op)
{
    const trib_op_info *info = trib_op_describe(op);

    if (!info)
        return trib_op_name(op) ? TRIB_OK : error_set(TRIB_ERR_ARGUMENT, "%d is not a trib_op", op);
    unsigned index = operator_set_find(set, info->name);
    if (index < set->count)
        return set->code[index] == info->code
                   ? TRIB_OK
                   : error_set(TRIB_ERR_ARGUMENT, "two programs give an operator \"%s\"; a group can use one",
                               info->name);
    if (set->count == OPERATORS_MAX)
        return error_set(TRIB_ERR_ARGUMENT, "a group can use %d operators of programs at most",
                         OPERATORS_MAX);
    operator_set_add(set, info->code);
    return TRIB_OK;
}
