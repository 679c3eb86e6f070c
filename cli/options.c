/* Parses a command's options with getopt_long, and prints its help from the same table. */
#include "cli/options.h"

#include "base/words.h"
#include "engine/gpu.h"

#include <assert.h>
#include <getopt.h>
#include <math.h>
#include <string.h>

bool option_flag(const char *text, void *target, Error *err) {
    (void)text, (void)err;
    *(bool *)target = true;
    return true;
}

bool option_text(const char *text, void *target, Error *err) {
    *(const char **)target = text;
    return text[0] || error_set(err, ERR_USAGE, "the value is empty");
}

bool option_count(const char *text, void *target, Error *err) {
    int64_t count;
    if (!parse_integer(text, 1, INT_MAX, &count, err)) return false;
    *(int *)target = (int)count;
    return true;
}

bool option_positive(const char *text, void *target, Error *err) {
    double *value = target;
    if (!parse_real(text, value, err)) return false;
    return (*value > 0 && isfinite(*value)) ||
           error_set(err, ERR_USAGE, "%s is not a finite number above 0", text);
}

bool option_choice(const char *text, void *target, Error *err) {
    Choice *choice = target;
    return parse_choice(text, choice->names, choice->count, &choice->chosen, err);
}

/* The target of a flag that sets a problem's field. */
typedef struct {
    Field field;
    FieldText name;
    FieldValues *values;
} FieldFlag;

static bool option_field(const char *text, void *target, Error *err) {
    FieldFlag *flag = target;
    flag->values->text[flag->field] = text ? text : "true";
    return !text || field_parse(flag->field, text, &(Problem){0}, err);
}

enum { MAX_OPTIONS = 96, FIRST_LONG_CODE = 256 };

/* A command's own options, then --help, then the problem flags. */
typedef struct {
    Option options[MAX_OPTIONS];
    int count, own_count;
    FieldFlag field_flags[FIELD_COUNT];
    bool help;
} OptionTable;

static void add_option(OptionTable *table, Option option) {
    assert(table->count < MAX_OPTIONS);
    table->options[table->count++] = option;
}

static void add_problem_flags(OptionTable *table, WorkloadOptions *flags) {
    static const char *const placeholders[] = {
        [FIELD_IS_INTEGER] = "N", [FIELD_IS_REAL] = "X", [FIELD_IS_FLAG] = NULL, [FIELD_IS_WORD] = "WORD"};
    for (Field field = 0; field < FIELD_COUNT; field++) {
        if (field_in_shape(field)) continue;
        const FieldInfo *info = &field_table[field];
        FieldFlag *flag = &table->field_flags[field];
        *flag = (FieldFlag){field, field_flag(field), &flags->defaults};
        add_option(table,
                   (Option){flag->name.text, 0, placeholders[info->type], info->help, option_field, flag});
    }
    add_option(table, (Option){"tokens", 0, "SIZES", "for a model's config.json, the values of M: 1,16,2048",
                               option_text, &flags->tokens});
    add_option(table,
               (Option){"tp", 0, "N", "its tensor-parallel ranks (default 1)", option_count, &flags->tp});
    add_option(table, (Option){"unfused", 0, NULL, "keep its Q, K, V, gate and up projections apart",
                               option_flag, &flags->unfused});
}

static void print_help(const Command *command, const OptionTable *table) {
    printf("Usage: mmtune %s %s\n\n%s\n\nExample:\n  %s\n\nOptions:\n", command->name, command->usage,
           command->summary, command->example);
    for (int i = 0; i < table->count; i++) {
        const Option *option = &table->options[i];
        if (i == table->own_count)
            puts("\nPROBLEM is a shape (16x4096x4096, 1..8192x4096x4096, sum+max:16384x4096:cols), a "
                 "built-in\n"
                 "suite (demo, scoreboard, ...) or a file (CSV, TunableOp, a cuBLASLt log, a model's "
                 "config.json).\n"
                 "These fill in what it leaves open:");
        char spelling[96] = "";
        if (option->letter) string_append(spelling, sizeof spelling, "-%c, ", option->letter);
        string_append(spelling, sizeof spelling, "--%s %s", option->name, option->value ? option->value : "");
        printf("  %-22s %s\n", spelling, option->help);
    }
}

static const Option *option_with_code(const OptionTable *table, int code) {
    if (code >= FIRST_LONG_CODE) return &table->options[code - FIRST_LONG_CODE];
    for (int i = 0; i < table->count; i++)
        if (code != 0 && table->options[i].letter == code) return &table->options[i];
    return NULL;
}

/* `code` is getopt's optopt. The list of options can outgrow an Error, so it is printed here. */
static bool refuse_option(const CommandLine *line, const OptionTable *table, int code, Error *err) {
    const Option *option = option_with_code(table, code);
    if (option)
        return error_set(err, ERR_USAGE, "--%s %s", option->name,
                         option->value ? "needs a value" : "takes no value");
    fprintf(stderr, "The options of mmtune %s are:", line->command->name);
    for (int i = 0; i < table->count; i++)
        fprintf(stderr, "%s--%s", i % 8 ? " " : "\n  ", table->options[i].name);
    fputc('\n', stderr);
    if (code != 0) return error_set(err, ERR_USAGE, "unknown option '-%c'", code);
    return error_set(err, ERR_USAGE, "unknown option '%s'", line->arguments[optind - 1]);
}

static void describe_to_getopt(const OptionTable *table, struct option *longs, char *letters, size_t size) {
    snprintf(letters, size, "-"); /* report arguments in place, whatever POSIXLY_CORRECT says */
    for (int i = 0; i < table->count; i++) {
        const Option *option = &table->options[i];
        longs[i] = (struct option){option->name, option->value != NULL, NULL, FIRST_LONG_CODE + i};
        if (option->letter) string_append(letters, size, "%c%s", option->letter, option->value ? ":" : "");
    }
}

/* Applies the options, and moves the other arguments to the front. */
static bool apply_options(CommandLine *line, const OptionTable *table, Error *err) {
    struct option longs[MAX_OPTIONS + 1] = {0};
    char letters[2 * MAX_OPTIONS + 2];
    describe_to_getopt(table, longs, letters, sizeof letters);
    int kept = 0;
    opterr = 0;
    for (int code;
         !table->help && (code = getopt_long(line->count, line->arguments, letters, longs, NULL)) != -1;) {
        const Option *option = option_with_code(table, code);
        if (code == 1)
            line->arguments[kept++] = optarg;
        else if (!option)
            return refuse_option(line, table, optopt, err);
        else if (!option->parse(option->value ? optarg : NULL, option->target, err))
            return error_set(err, ERR_USAGE, "--%s: %s", option->name, err->text);
    }
    line->before_dashes = kept;
    while (optind < line->count)
        line->arguments[kept++] = line->arguments[optind++];
    line->arguments[kept] = NULL;
    line->count = kept;
    return true;
}

bool options_parse(CommandLine *line, const Option *options, WorkloadOptions *problem_flags, Error *err) {
    const Command *command = line->command;
    OptionTable table = {0};
    for (; options->name; options++)
        add_option(&table, *options);
    add_option(&table, (Option){"help", 'h', NULL, "print this help", option_flag, &table.help});
    table.own_count = table.count;
    if (problem_flags) add_problem_flags(&table, problem_flags);
    if (!apply_options(line, &table, err)) return false;
    if (table.help) {
        print_help(command, &table);
        *err = (Error){ERR_NONE, ""};
        return false;
    }
    if (line->count >= command->min_arguments && line->count <= command->max_arguments) return true;
    return error_set(err, ERR_USAGE, "too %s arguments\nUsage: mmtune %s %s\nExample: %s",
                     line->count < command->min_arguments ? "few" : "many", command->name, command->usage,
                     command->example);
}

bool option_gpu(const char *text, void *target, Error *err) {
    return gpu_named(text, target, err);
}
