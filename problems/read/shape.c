/* Shapes on the command line, and the lists and ranges of sizes within them. */
#include "problems/read/reader.h"

#include "base/words.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Ends `text` at the first of `separators`, and gives what followed, or NULL. */
static char *cut(char *text, const char *separators) {
    strsep(&text, separators);
    return text;
}

static bool append_range(char *text, Sizes *sizes, Error *err) {
    char *end_text = strstr(text, ".."), *step_text = NULL;
    bool adds = false;
    if (end_text) {
        *end_text = '\0';
        end_text += strlen("..");
        adds = end_text[strcspn(end_text, "+*")] == '+';
        step_text = cut(end_text, "+*");
    }
    int64_t first, last, step = 2;
    if (!parse_integer(text, 1, MAX_EXTENT, &first, err) ||
        !parse_integer(end_text ? end_text : text, first, MAX_EXTENT, &last, err) ||
        (step_text && !parse_integer(step_text, adds ? 1 : 2, MAX_EXTENT, &step, err)))
        return false;
    for (int64_t value = first; value <= last; value = adds ? value + step : value * step) {
        if (sizes->count == MAX_SIZES)
            return error_set(err, ERR_INPUT, "more than the limit of %d sizes", MAX_SIZES);
        sizes->values[sizes->count++] = value;
    }
    return true;
}

bool sizes_parse(const char *text, Sizes *sizes, Error *err) {
    *sizes = (Sizes){.values = malloc(MAX_SIZES * sizeof *sizes->values)};
    char *copy = strdup(text);
    bool ok = (sizes->values && copy) || error_set(err, ERR_SYSTEM, "out of memory");
    for (char *rest = copy, *item; ok && (item = strsep(&rest, ","));) {
        /* 4,096 is more likely a thousands separator than the sizes 4 and 96. */
        if (item != copy && item[0] == '0' && item[1])
            ok = error_set(err, ERR_INPUT, "a comma separates sizes, so write thousands without one");
        else
            ok = append_range(item, sizes, err);
    }
    free(copy);
    return ok;
}

bool looks_like_shape(const char *argument) {
    bool sizes_only = argument[strspn(argument, "0123456789xX.,+*- ")] == '\0';
    return argument[0] && !strchr(argument, '/') && (sizes_only || strchr(argument, ':'));
}

/* Every combination, with M changing fastest. */
static bool add_combinations(Reader *reader, FieldValues fields, const Sizes *sizes, int rank, Error *err) {
    int64_t total = 1;
    for (int axis = 0; axis < rank; axis++)
        total *= sizes[axis].count;
    if (total > MAX_WORKLOAD_PROBLEMS)
        return error_set(err, ERR_INPUT, "%" PRId64 " problems; the limit is %d", total,
                         MAX_WORKLOAD_PROBLEMS);
    for (int64_t i = 0; i < total; i++) {
        FieldText texts[3];
        int64_t rest = i;
        for (int axis = 0; axis < rank; rest /= sizes[axis++].count) {
            texts[axis] = field_integer(sizes[axis].values[rest % sizes[axis].count]);
            fields.text[FIELD_M + axis] = texts[axis].text;
        }
        Problem problem;
        if (!problem_from_fields(&fields, &problem, err) ||
            !workload_add(reader->workload, &problem, NULL, NULL, 1, err))
            return false;
    }
    reader->rows += total;
    return true;
}

/* The flags describe a shape outright, so one that does not fit it is an error. */
static bool read_shape_in_place(Reader *reader, char *text, Sizes *sizes, Error *err) {
    FieldValues fields = reader->options->defaults;
    for (Field field = 0; field < FIELD_COUNT; field++)
        reader->workload->default_used[field] = true;
    char *rest = cut(text, ":");
    int rank = rest ? 2 : 3;
    if (rest) {
        fields.text[FIELD_REDUCE] = text;
        fields.text[FIELD_AXIS] = cut(rest, ":");
    } else {
        rest = text;
    }
    int count = 0;
    for (; rest && count < rank; count++)
        if (!sizes_parse(strsep(&rest, "xX"), &sizes[count], err)) return false;
    if (count != rank || rest || (rank == 2 && !field_given(&fields, FIELD_AXIS)))
        return error_set(err, ERR_INPUT,
                         "a matmul is MxNxK, as in 16x4096x4096, and a reduction OPS:MxN:AXIS, as in "
                         "sum+max:16384x4096:cols");
    return add_combinations(reader, fields, sizes, rank, err);
}

bool read_shape(Reader *reader, const char *argument, Error *err) {
    Sizes sizes[3] = {0};
    char *copy = strdup(argument);
    bool ok =
        copy ? read_shape_in_place(reader, copy, sizes, err) : error_set(err, ERR_SYSTEM, "out of memory");
    for (int axis = 0; axis < 3; axis++)
        free(sizes[axis].values);
    free(copy);
    return ok;
}
