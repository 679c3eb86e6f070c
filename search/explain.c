#include "search/explain.h"

#include "base/numbers.h"
#include "engine/cuda/cache.h"
#include "search/space.h"

#include <inttypes.h>
#include <math.h>

enum { RANKED = 16, MAX_LISTED = 1000 };

static bool is_turned_down(const Goal *goal, const Config *config) {
    Outline outline;
    Cubin cubin;
    Error why;
    if (!outline_compute(goal->problem, config, goal->gpu, &goal->options, &outline, &why) ||
        !cubin_for_spec(&outline.spec, &cubin, &why))
        return why.kind == ERR_ILLEGAL;
    cubin_free(&cubin);
    return false;
}

bool explain_choose(const Goal *goal, Pick *pick, Error *err) {
    Goal chooser = *goal;
    chooser.atomics = false;
    if (!model_best(&chooser, pick, 1, err)) {
        chooser.atomics = true;
        if (!model_best(&chooser, pick, 1, err)) return false;
    }
    Pick others[RANKED];
    int count = is_turned_down(goal, &pick->config) ? model_best(&chooser, others, RANKED, err) : 0;
    for (int i = 0; i < count; i++) {
        if (is_turned_down(goal, &others[i].config)) continue;
        *pick = others[i];
        break;
    }
    return true;
}

static void write_time(const Goal *goal, const Prediction *prediction, FILE *out) {
    double floor_us = gpu_floor_us(goal->gpu, goal->problem);
    fprintf(out, "predicted      %.2f us, not measured; the floor is %.2f us (%.0f%% of it)\n",
            prediction->us, floor_us, 100 * floor_us / prediction->us);
    fprintf(out, "bound by       %s\nus, each alone", term_names[prediction->bound]);
    const char *separator = " ";
    for (int term = 0; term < TERM_COUNT; term++) {
        if (prediction->term_us[term] < 0.005) continue;
        fprintf(out, "%s%s %.2f", separator, term_names[term], prediction->term_us[term]);
        separator = ", ";
    }
    fputc('\n', out);
}

static const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}

/* A split is cut to the K tiles that there are, and an unsplit kernel has no reduction. */
static void write_adjusted(const Pins *pins, const Config *config, FILE *out) {
    for (const Knob *knob = knobs; knob < knobs + KNOB_COUNT; knob++) {
        if (!pins_include(pins, knob)) continue;
        KnobValues asked = pins_values(pins, knob);
        int value = knob_get(knob, config);
        bool kept = false;
        for (int i = 0; i < asked.count; i++)
            kept = kept || asked.values[i] == value;
        if (!kept)
            fprintf(out, "adjusted       %s=%s: what --set asks for comes to the same kernel here\n",
                    knob->name, knob_format(knob, value).text);
    }
}

static void write_tiles(const Outline *o, FILE *out) {
    const Config *c = &o->config;
    if (o->spec.kind == KERNEL_REDUCTION) {
        fprintf(out, "tiles          %" PRId64 " of results; %" PRId64 " steps each, in %d split%s\n",
                o->tiles_n, o->k_tiles, c->split_k, plural(c->split_k));
        return;
    }
    double covered = (double)o->tiles_m * c->tile_m * (double)o->tiles_n * c->tile_n;
    fprintf(
        out, "tiles          %" PRId64 " x %" PRId64 ", %.0f%% padding; %" PRId64 " K tile%s in %d split%s\n",
        o->tiles_m, o->tiles_n, 100 * fmax(0, 1 - (double)o->chunk_m * (double)o->chunk_n / fmax(covered, 1)),
        o->k_tiles, plural(o->k_tiles), c->split_k, plural(c->split_k));
}

static void write_geometry(const Goal *goal, const Outline *o, double waves, FILE *out) {
    const Footprint *f = &o->footprint;
    write_tiles(o, out);
    fprintf(out,
            "waves          %.2f: %" PRId64
            " block%s of %d threads, in clusters of %d, on %d SMs that each fit %d\n",
            waves, o->blocks, plural(o->blocks), f->threads, f->cluster, goal->gpu->sm_count, f->resident);
    fprintf(out, "shared memory  %d of %d bytes", f->smem_bytes, goal->gpu->smem_per_block);
    if (f->stage_bytes) fprintf(out, ", with %d stages of %d", o->config.stages, f->stage_bytes);
    fprintf(out, "\nworkspace      %" PRId64 " bytes", o->workspace_bytes);
    if (o->repack_a || o->repack_b)
        fprintf(out, "; %s repacked first", !o->repack_b ? "A is" : o->repack_a ? "A and B are" : "B is");
    if (o->chunks > 1) fprintf(out, ", in %" PRId64 " chunks (tiles and waves are those of one)", o->chunks);
    fputc('\n', out);
}

static void write_registers(const Outline *o, FILE *out) {
    fprintf(out, "registers      %d accumulators a thread, of %d allowed; ", o->footprint.accumulators,
            o->footprint.registers);
    Cubin cubin;
    Error why;
    if (cubin_for_spec(&o->spec, &cubin, &why)) {
        fprintf(out, "it compiles without spills, and launches with %d\n", cubin.registers);
        cubin_free(&cubin);
    } else {
        fprintf(out, "%s: %s\n", why.kind == ERR_ILLEGAL ? "ILLEGAL" : "not compiled", why.text);
    }
}

/* Rounds one size up, and says so if the model's best for that problem is clearly faster. */
static void write_padding(const Goal *goal, int dimension, double best_us, FILE *out) {
    static const int multiples[] = {16, 64, 256};
    for (int i = 0; i < COUNT_OF(multiples); i++) {
        Problem padded = *goal->problem;
        int64_t *size = dimension == 0 ? &padded.m : dimension == 1 ? &padded.n : &padded.k, before = *size;
        *size = ROUND_UP(before, multiples[i]);
        problem_pack(&padded);
        Goal other = {&padded, goal->gpu, goal->options, NULL, false};
        Pick pick;
        Error why;
        if (*size == before || !problem_check(&padded, &why) || !model_best(&other, &pick, 1, &why) ||
            pick.us > 0.95 * best_us)
            continue;
        fprintf(out,
                "padding        %c from %" PRId64 " to %" PRId64
                " would pay: predicted %.2f us against %.2f\n",
                "MNK"[dimension], before, *size, pick.us, best_us);
        return;
    }
}

bool explain_summary(const Goal *goal, const Config *config, FILE *out, Error *err) {
    Outline outline;
    if (!outline_compute(goal->problem, config, goal->gpu, &goal->options, &outline, err)) return false;
    Prediction prediction = model_predict(goal->problem, &outline, goal->gpu);
    fprintf(out, "problem        %s on %s\n", problem_label(goal->problem).text, goal->gpu->model);
    fprintf(out, "config         %s\n", config_format(&outline.config).text);
    write_adjusted(goal->pins, &outline.config, out);
    write_time(goal, &prediction, out);
    write_geometry(goal, &outline, prediction.waves, out);
    write_registers(&outline, out);

    Goal unpinned = {goal->problem, goal->gpu, goal->options, NULL, false};
    Pick best;
    if (!model_best(&unpinned, &best, 1, err)) return true;
    if (best.us < 0.98 * prediction.us)
        fprintf(out, "without --set  predicted %.2f us: %s\n", best.us, config_format(&best.config).text);
    for (int dimension = 0; dimension < 3 && goal->problem->kind == PROBLEM_MATMUL; dimension++)
        write_padding(goal, dimension, best.us, out);
    return true;
}

static void write_knobs(const Pins *pins, FILE *out) {
    KnobValues families = pins_values(pins, KNOB_OF(family));
    for (const Knob *knob = knobs; knob < knobs + KNOB_COUNT; knob++) {
        bool applies = false;
        for (int i = 0; i < families.count; i++)
            applies = applies || knob_applies(knob, families.values[i]);
        if (!applies) continue;
        KnobValues choices = pins_values(pins, knob);
        fprintf(out, "%-14s", knob->name);
        for (int i = 0; i < choices.count; i++)
            fprintf(out, "%c%s", i ? ',' : ' ', knob_format(knob, choices.values[i]).text);
        fputs(pins_include(pins, knob) ? "  (--set)\n" : "\n", out);
    }
}

static void write_pick(const Pick *pick, FILE *out) {
    fprintf(out, "%10.2f  %s\n", pick->us, config_format(&pick->config).text);
}

static void write_listed(const Goal *goal, int count, FILE *out) {
    fprintf(out, "\nThe model's best for each combination that --set lists (predicted us):\n");
    Pins one;
    Goal narrowed = *goal;
    narrowed.pins = &one;
    for (int i = 0; i < count; i++) {
        pins_combination(goal->pins, i, &one);
        Pick pick;
        Error why;
        if (model_best(&narrowed, &pick, 1, &why)) {
            write_pick(&pick, out);
            continue;
        }
        fprintf(out, "%10s ", "illegal");
        pins_print(&one, out);
        fprintf(out, ": %s\n", why.text);
    }
}

void explain_space(const Goal *goal, FILE *out) {
    write_knobs(goal->pins, out);
    fprintf(out, "\n%.4g combinations", space_size(goal->pins));
    int64_t legal = space_count_legal(goal);
    if (legal >= 0)
        fprintf(out, "; %" PRId64 " distinct configs are legal for %s", legal,
                problem_label(goal->problem).text);
    fputs(".\n", out);
    double listed = pins_combinations(goal->pins);
    if (listed > 1 && listed <= MAX_LISTED) {
        write_listed(goal, (int)listed, out);
        return;
    }
    Pick picks[RANKED];
    Error why;
    int count = model_best(goal, picks, RANKED, &why);
    fprintf(out, "\n%s\n", count ? "The model's best, then others unlike it (predicted us):" : why.text);
    for (int i = 0; i < count; i++)
        write_pick(&picks[i], out);
}
