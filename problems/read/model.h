/* A transformer's sizes, as its Hugging Face config.json gives them. */
#pragma once

#include "problems/read/reader.h"

typedef enum {
    NO_BIAS = 0,
    PLAIN_MLP = 1 << 0, /* up and down, with no gate */
    BIAS_QKV = 1 << 1,
    BIAS_ATTENTION_OUT = 1 << 2,
    BIAS_MLP = 1 << 3,
    STORED_FUSED = 1 << 4,   /* Transformers too keeps Q, K and V (and gate and up) in one weight */
    WEIGHTS_IN_OUT = 1 << 5, /* a block's weights are stored [in, out] */
    NO_HEAD = 1 << 6,        /* an encoder, with no projection onto the vocabulary */
    BIASED = BIAS_QKV | BIAS_ATTENTION_OUT | BIAS_MLP,
} ModelTrait;

/* A size that the model does not have is 0. */
typedef struct {
    char type[64];
    unsigned traits;
    const char *dtype; /* NULL where the options give it */
    bool fp8_blocks;   /* the layers inside the blocks are quantised to e4m3 */
    int64_t layers, hidden, mlp, vocabulary;
    int64_t heads, kv_heads, head_size;
    int64_t q_rank, kv_rank, plain_size, rotary_size, value_size; /* latent attention, where kv_rank is set */
    int64_t experts, experts_per_token, expert_mlp, shared_mlp, dense_layers;
} Model;

/* One forward pass's linear layers on one rank, for each of the options' token counts. */
bool model_add_layers(Reader *reader, const Model *model, Error *err);
