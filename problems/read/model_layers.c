/* A model's linear layers, split over tensor-parallel ranks as Megatron-style servers split them. */
#include "problems/read/model.h"

#include "base/numbers.h"

#include <inttypes.h>
#include <stdlib.h>

/* The layers of one forward pass as they are added. After a failure, adding does nothing. */
typedef struct {
    Reader *reader;
    const Model *model;
    int64_t tp;
    bool fused, ok;
    Error *err;
} Pass;

/* What a run of layers has in common. */
typedef struct {
    const char *prefix;
    int64_t tokens, calls;
    bool in_block; /* the router and the head are ordinary, unquantised linear layers */
} Part;

static void add_layer(Pass *pass, Part part, const char *name, int64_t out, int64_t in, ModelTrait bias) {
    if (!pass->ok || part.calls == 0) return;
    const Model *model = pass->model;
    FieldText m = field_integer(part.tokens), n = field_integer(out), k = field_integer(in), label;
    snprintf(label.text, sizeof label.text, "%s%s", part.prefix, name);
    Row row = {.name = label.text, .group = model->type, .calls = part.calls};
    row.fields = (FieldValues){{
        [FIELD_M] = m.text,
        [FIELD_N] = n.text,
        [FIELD_K] = k.text,
        [FIELD_LAYOUT] = part.in_block && (model->traits & WEIGHTS_IN_OUT) ? "TT" : "TN",
        [FIELD_DTYPE] = part.in_block && model->fp8_blocks ? dtype_names[DTYPE_E4M3] : model->dtype,
        [FIELD_EPILOGUE] = model->traits & bias ? step_names[STEP_BIAS] : NULL,
    }};
    pass->ok = reader_add_row(pass->reader, &row, pass->err) || error_context(pass->err, "%s", label.text);
}

/* One rank's share. */
static int64_t share(Pass *pass, int64_t size, const char *what) {
    if (pass->ok && size % pass->tp != 0)
        pass->ok = error_set(pass->err, ERR_USAGE, "--tp %" PRId64 " does not divide the %" PRId64 " %s",
                             pass->tp, size, what);
    return size / pass->tp;
}

static void add_attention(Pass *pass, Part part) {
    const Model *m = pass->model;
    int64_t q = share(pass, m->heads, "attention heads") * m->head_size;
    /* With more ranks than key-value heads, each rank has a copy of one. */
    int64_t kv =
        (pass->tp % m->kv_heads == 0 ? 1 : share(pass, m->kv_heads, "key-value heads")) * m->head_size;
    if (pass->fused) {
        add_layer(pass, part, "qkv_proj", q + 2 * kv, m->hidden, BIAS_QKV);
    } else {
        add_layer(pass, part, "q_proj", q, m->hidden, BIAS_QKV);
        add_layer(pass, part, "k_proj", kv, m->hidden, BIAS_QKV);
        add_layer(pass, part, "v_proj", kv, m->hidden, BIAS_QKV);
    }
    add_layer(pass, part, "o_proj", m->hidden, q, BIAS_ATTENTION_OUT);
}

/* Queries, keys and values go down to a low rank, on every GPU, and then up to that GPU's heads. */
static void add_latent_attention(Pass *pass, Part part) {
    const Model *m = pass->model;
    int64_t heads = share(pass, m->heads, "attention heads"), kv_down = m->kv_rank + m->rotary_size;
    if (pass->fused && m->q_rank) {
        add_layer(pass, part, "qkv_a_proj", m->q_rank + kv_down, m->hidden, BIAS_QKV);
    } else {
        if (m->q_rank) add_layer(pass, part, "q_a_proj", m->q_rank, m->hidden, BIAS_QKV);
        add_layer(pass, part, "kv_a_proj", kv_down, m->hidden, BIAS_QKV);
    }
    add_layer(pass, part, m->q_rank ? "q_b_proj" : "q_proj", heads * (m->plain_size + m->rotary_size),
              m->q_rank ? m->q_rank : m->hidden, NO_BIAS);
    add_layer(pass, part, "kv_b_proj", heads * (m->plain_size + m->value_size), m->kv_rank, NO_BIAS);
    add_layer(pass, part, "o_proj", m->hidden, heads * m->value_size, BIAS_ATTENTION_OUT);
}

static void add_mlp(Pass *pass, Part part, int64_t whole_width) {
    if (part.calls == 0 || whole_width == 0) return;
    const Model *m = pass->model;
    int64_t width = share(pass, whole_width, "columns of an MLP");
    bool gated = !(m->traits & PLAIN_MLP);
    if (gated && pass->fused) {
        add_layer(pass, part, "gate_up_proj", 2 * width, m->hidden, BIAS_MLP);
    } else {
        if (gated) add_layer(pass, part, "gate_proj", width, m->hidden, BIAS_MLP);
        add_layer(pass, part, "up_proj", width, m->hidden, BIAS_MLP);
    }
    add_layer(pass, part, "down_proj", m->hidden, width, BIAS_MLP);
}

/* Tokens are taken to spread evenly over the experts. */
static void add_experts(Pass *pass, int64_t tokens) {
    const Model *m = pass->model;
    int64_t layers = m->layers - m->dense_layers, routed = tokens * m->experts_per_token;
    add_layer(pass, (Part){"", tokens, layers, false}, "router", m->experts, m->hidden, NO_BIAS);
    add_mlp(pass, (Part){"expert.", CEIL_DIV(routed, m->experts), layers * MIN(routed, m->experts), true},
            m->expert_mlp);
    add_mlp(pass, (Part){"shared_expert.", tokens, layers, true}, m->shared_mlp);
}

static void add_pass(Pass *pass, int64_t tokens) {
    const Model *m = pass->model;
    (m->kv_rank ? add_latent_attention : add_attention)(pass, (Part){"", tokens, m->layers, true});
    add_mlp(pass, (Part){"", tokens, m->dense_layers, true}, m->mlp);
    if (m->experts) add_experts(pass, tokens);
    if (!(m->traits & NO_HEAD))
        add_layer(pass, (Part){"", tokens, 1, false}, "lm_head", CEIL_DIV(m->vocabulary, pass->tp), m->hidden,
                  NO_BIAS);
}

bool model_add_layers(Reader *reader, const Model *model, Error *err) {
    const WorkloadOptions *options = reader->options;
    if (!options->tokens)
        return error_set(err, ERR_USAGE,
                         "a model's config gives N and K but not M; add --tokens, as in --tokens 1,16,2048");
    reader->workload->read_model = true;
    Sizes tokens;
    Pass pass = {.reader = reader,
                 .model = model,
                 .tp = MAX(options->tp, 1),
                 .err = err,
                 .fused = !options->unfused || (model->traits & STORED_FUSED)};
    pass.ok =
        sizes_parse(options->tokens, &tokens, err) || error_set(err, ERR_USAGE, "--tokens: %s", err->text);
    for (int i = 0; pass.ok && i < tokens.count; i++)
        add_pass(&pass, tokens.values[i]);
    free(tokens.values);
    return pass.ok;
}
