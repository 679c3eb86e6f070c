/* Chooses the command, and turns its outcome into a message and an exit status. */
#include "base/numbers.h"
#include "cli/options.h"
#include "measure/worker.h"

#include <errno.h>
#include <string.h>

extern const Command command_sweep, command_study, command_problems, command_explain, command_bench,
    command_plot, command_merge, command_compare, command_bundle, command_record, command_run;

static const Command *const commands[] = {
    &command_sweep, &command_study,   &command_problems, &command_explain, &command_bench, &command_plot,
    &command_merge, &command_compare, &command_bundle,   &command_record,  &command_run,
};

static void print_commands(FILE *out) {
    fputs("mmtune finds the fastest matmul kernel for your problem sizes on your NVIDIA GPU.\n\n"
          "Usage: mmtune COMMAND [arguments]\n\nCommands:\n",
          out);
    for (int i = 0; i < COUNT_OF(commands); i++)
        fprintf(out, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\nExample:\n  mmtune sweep 16x4096x4096 -o tuned.json\n\n"
          "`mmtune COMMAND --help` describes one command, and `mmtune --version` prints the version.\n",
          out);
}

static bool dispatch(int argc, char **argv, int *exit_status, Error *err) {
    const char *name = argc > 1 ? argv[1] : "";
    if (strcmp(name, "--version") == 0) {
        puts("mmtune " MMTUNE_VERSION);
        return true;
    }
    if (strcmp(name, "help") == 0 && argc > 2)
        return dispatch(3, (char *[]){argv[0], argv[2], "--help", NULL}, exit_status, err);
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
        print_commands(stdout);
        return true;
    }
    for (int i = 0; i < COUNT_OF(commands); i++) {
        CommandLine line = {.command = commands[i], .count = argc - 1, .arguments = argv + 1};
        if (strcmp(name, commands[i]->name) != 0) continue;
        bool ok = commands[i]->run(&line, err);
        *exit_status = line.exit_status;
        return ok;
    }
    print_commands(stderr);
    if (argc < 2) return error_set(err, ERR_USAGE, "no command was given");
    return error_set(err, ERR_USAGE, "unknown command '%s'", name);
}

int main(int argc, char **argv) {
    if (worker_invoked(argc, argv)) return worker_main();
    Error err = {ERR_INTERNAL, "a command failed without giving a cause"};
    int exit_status = 0;
    bool ok = dispatch(argc, argv, &exit_status, &err) || err.kind == ERR_NONE;
    if (ok && (fflush(stdout) != 0 || ferror(stdout)))
        ok = error_set(&err, ERR_SYSTEM, "cannot write to standard output: %s", strerror(errno));
    if (ok) return exit_status;
    fprintf(stderr, "mmtune: %s\n", err.text);
    return err.kind == ERR_USAGE ? 2 : 1;
}
