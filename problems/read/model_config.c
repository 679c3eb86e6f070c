/* Reads a Hugging Face config.json into a Model. */
#include "problems/read/model.h"

#include "base/numbers.h"
#include "base/text.h"
#include "base/words.h"

#include <cJSON.h>
#include <math.h>
#include <string.h>

enum { MAX_CONFIG_BYTES = 16 << 20, MAX_MODEL_SIZE = 1 << 24 };

/* A config may leave out a key that has its library's default, and these defaults cannot be derived. */
typedef struct {
    const char *types; /* values of model_type */
    unsigned traits;
    int heads, kv_heads, head_size, vocabulary;
} Family;

static const Family families[] = {
    {"llama olmo olmo2 granite cohere smollm3 deepseek_v2 deepseek_v3 kimi_k2 qwen3_moe", .traits = 0},
    {"mistral mixtral", .heads = 32, .kv_heads = 8, .vocabulary = 32000},
    {"qwen2 qwen2_moe qwen2_vl qwen2_vl_text qwen2_5_vl qwen2_5_vl_text", .traits = BIAS_QKV},
    {"qwen3", .head_size = 128},
    {"gemma", .heads = 16, .kv_heads = 16, .head_size = 256, .vocabulary = 256000},
    {"gemma2", .heads = 8, .kv_heads = 4, .head_size = 256, .vocabulary = 256000},
    {"gemma3 gemma3_text", .heads = 8, .kv_heads = 4, .head_size = 256, .vocabulary = 262208},
    {"phi3", .traits = STORED_FUSED},
    {"gpt2", .traits = PLAIN_MLP | BIASED | STORED_FUSED | WEIGHTS_IN_OUT},
    {"gpt_neox", .traits = PLAIN_MLP | BIASED | STORED_FUSED},
    {"starcoder2", .traits = PLAIN_MLP | BIASED},
    {"bert roberta xlm-roberta vit", .traits = PLAIN_MLP | BIASED | NO_HEAD},
};

static const cJSON *item_of(const cJSON *config, const char *key) {
    const cJSON *item = cJSON_GetObjectItemCaseSensitive(config, key);
    return cJSON_IsNull(item) ? NULL : item;
}

static const char *text_of(const cJSON *config, const char *key) {
    return cJSON_GetStringValue(item_of(config, key));
}

/* The keys are one size's names in different families. Where none is there, *size stays as it is. */
static bool read_size(const cJSON *config, const char *const *keys, int64_t *size, Error *err) {
    for (; *keys; keys++) {
        const cJSON *item = item_of(config, *keys);
        if (!item) continue;
        double value = cJSON_GetNumberValue(item);
        if (!(value >= 0 && value <= MAX_MODEL_SIZE) || value != floor(value))
            return error_set(err, ERR_INPUT, "%s is not a whole number between 0 and %d", *keys,
                             MAX_MODEL_SIZE);
        *size = (int64_t)value;
        break;
    }
    return true;
}

static bool read_sizes(const cJSON *config, Model *m, Error *err) {
    int64_t shared_experts = 0, moe_period = 1;
    bool latent = item_of(config, "kv_lora_rank") != NULL;
    const struct {
        int64_t *size;
        bool required;
        const char *keys[4];
    } sizes[] = {
        {&m->hidden, true, {"hidden_size", "n_embd"}},
        {&m->layers, true, {"num_hidden_layers", "n_layer"}},
        {&m->heads, true, {"num_attention_heads", "n_head"}},
        {&m->kv_heads, false, {"num_key_value_heads"}},
        {&m->head_size, false, {"head_dim"}},
        {&m->mlp, !(m->traits & WEIGHTS_IN_OUT), {"intermediate_size", "n_inner"}},
        {&m->vocabulary, !(m->traits & NO_HEAD), {"vocab_size"}},
        {&m->q_rank, false, {"q_lora_rank"}},
        {&m->kv_rank, latent, {"kv_lora_rank"}},
        {&m->plain_size, latent, {"qk_nope_head_dim"}},
        {&m->rotary_size, latent, {"qk_rope_head_dim"}},
        {&m->value_size, latent, {"v_head_dim"}},
        {&m->experts, false, {"num_local_experts", "n_routed_experts", "num_experts"}},
        {&m->experts_per_token, false, {"num_experts_per_tok"}},
        {&m->expert_mlp, false, {"moe_intermediate_size"}},
        {&m->shared_mlp, false, {"shared_expert_intermediate_size"}},
        {&shared_experts, false, {"n_shared_experts"}},
        {&m->dense_layers, false, {"first_k_dense_replace"}},
        {&moe_period, false, {"moe_layer_freq", "decoder_sparse_step", "interleave_moe_layer_step"}},
    };
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        if (!read_size(config, sizes[i].keys, sizes[i].size, err)) return false;
        if (sizes[i].required && *sizes[i].size == 0)
            return error_set(err, ERR_INPUT, "%s is missing or 0", sizes[i].keys[0]);
    }
    if (m->experts && (m->experts_per_token == 0 || m->experts_per_token > m->experts))
        return error_set(err, ERR_INPUT, "num_experts_per_tok must be between 1 and the number of experts");
    if (!m->kv_heads) m->kv_heads = m->heads;
    if (!m->head_size) m->head_size = m->hidden / m->heads;
    if (!m->mlp) m->mlp = 4 * m->hidden;
    if (!m->expert_mlp) m->expert_mlp = m->mlp;
    if (!m->shared_mlp) m->shared_mlp = shared_experts * m->expert_mlp;
    int64_t always_dense = m->dense_layers + cJSON_GetArraySize(item_of(config, "mlp_only_layers"));
    int64_t sparse_layers = m->experts && moe_period ? MAX(m->layers - always_dense, 0) / moe_period : 0;
    m->dense_layers = m->layers - sparse_layers;
    return true;
}

static bool read_family(Reader *reader, const cJSON *config, const char *type, Model *m, Error *err) {
    snprintf(m->type, sizeof m->type, "%.*s", (int)strspn(type, "abcdefghijklmnopqrstuvwxyz0123456789_-"),
             type);
    for (const Family *family = families; family < families + COUNT_OF(families); family++) {
        if (!words_include(family->types, type)) continue;
        m->traits = family->traits;
        m->heads = family->heads;
        m->kv_heads = family->kv_heads;
        m->head_size = family->head_size;
        m->vocabulary = family->vocabulary;
        return true;
    }
    const char *activation = text_of(config, "hidden_act");
    if (!activation || strcmp(activation, "silu") != 0)
        return error_set(
            err, ERR_INPUT,
            "the layers of model_type '%s' are not known; get them from the running model with mmtune record",
            m->type);
    reader_note(
        reader,
        "model_type '%s' is not known, and is read as a Llama; mmtune record gives the shapes it really runs",
        m->type);
    return true;
}

/* A checkpoint can be served in another type, so --dtype comes before the config's. */
static void read_types(Reader *reader, const cJSON *root, const cJSON *config, Model *m) {
    const char *names[] = {reader->options->defaults.text[FIELD_DTYPE],
                           text_of(config, "dtype"),
                           text_of(config, "torch_dtype"),
                           text_of(root, "dtype"),
                           text_of(root, "torch_dtype"),
                           dtype_names[DTYPE_BF16]};
    int first = 0;
    while (!names[first])
        first++;
    m->dtype = first == 0 ? NULL : names[first];
    const cJSON *quantization = item_of(root, "quantization_config");
    if (!quantization || first == 0) return;
    const char *method = text_of(quantization, "quant_method");
    m->fp8_blocks = method && strcmp(method, "fp8") == 0;
    if (m->fp8_blocks)
        reader_note(reader, "the model is fp8, so its blocks' layers are read as e4m3, without their scales "
                            "(block scales are not supported); --dtype chooses another type");
    else
        reader_note(reader,
                    "quantization_config is not supported, so the layers are read as %.40s; --dtype chooses "
                    "another type",
                    m->dtype);
}

static bool read_config(Reader *reader, const cJSON *root, Error *err) {
    const cJSON *config = item_of(root, "text_config") ? item_of(root, "text_config") : root;
    const char *type =
        text_of(config, "model_type") ? text_of(config, "model_type") : text_of(root, "model_type");
    if (!type)
        return error_set(err, ERR_INPUT, "this JSON has no model_type, so it is not a model's config.json");
    Model model = {0};
    if (!read_family(reader, config, type, &model, err) || !read_sizes(config, &model, err)) return false;
    read_types(reader, root, config, &model);
    if (cJSON_IsTrue(item_of(config, "attention_bias"))) model.traits |= BIAS_QKV | BIAS_ATTENTION_OUT;
    if (cJSON_IsTrue(item_of(config, "mlp_bias"))) model.traits |= BIAS_MLP;
    if (item_of(root, "vision_config") || item_of(root, "audio_config"))
        reader_note(reader, "only the language model is read, and not the vision or audio encoder");
    return model_add_layers(reader, &model, err);
}

static bool gather_lines(Reader *reader, Lines *lines, Text *text, Error *err) {
    while (lines->text) {
        fprintf(text->out, "%s\n", lines->text);
        if (ftell(text->out) > MAX_CONFIG_BYTES)
            return error_set(err, ERR_INPUT, "a config is at most %d bytes", MAX_CONFIG_BYTES);
        if (!reader_next_line(reader, lines, err)) return false;
    }
    return text_finish(text, err);
}

static bool parse_config(Reader *reader, const char *json, int64_t first_line, Error *err) {
    const char *stop = json;
    cJSON *root = cJSON_ParseWithOpts(json, &stop, true);
    if (!root) {
        for (reader->line = first_line; json < stop && json[1]; json++)
            reader->line += *json == '\n';
        return error_set(err, ERR_INPUT, "this is not valid JSON");
    }
    reader->line = 0;
    bool ok = read_config(reader, root, err);
    cJSON_Delete(root);
    return ok;
}

bool read_model_config(Reader *reader, Lines *lines, Error *err) {
    int64_t first_line = lines->number;
    Text text;
    if (!text_open(&text, err)) return false;
    bool ok = gather_lines(reader, lines, &text, err) && parse_config(reader, text.data, first_line, err);
    text_close(&text);
    return ok;
}
