/* Checks the layout on compiled functions, whose source text shows what to expect. */
#include "symbols/v8/layout/isolate.h"

#include <errno.h>

#include "symbols/v8/objects/shared_info.h"
#include "symbols/v8/objects/strings.h"

#define SCRIPTS_MAX 128
#define FUNCTIONS_PER_SCRIPT 24
#define SAMPLES_MAX 24
#define SAMPLES_MIN 6
#define NAME_MAX_CNT 64
#define FLAG_BITS_MAX 3
#define FIRST_BYTECODE_SLOT 16

struct calibration_function {
	struct v8_object bytecode;
	bool name_matches;
	int32_t start;
	size_t source_length;
};

struct samples {
	struct calibration_function items[SAMPLES_MAX];
	size_t cnt;
};

/* Most functions start right behind their name. */
static bool name_precedes(struct v8_memory *memory, const struct v8_object *source,
			  const char *name, size_t start)
{
	size_t cnt = strlen(name);
	uint16_t units[NAME_MAX_CNT];

	if (!cnt || cnt > MIN(start, NAME_MAX_CNT) ||
	    !v8_string_units(memory, source, start - cnt, cnt, units))
		return false;
	for (size_t i = 0; i < cnt; i++)
		if (units[i] != (uint8_t)name[i])
			return false;
	return true;
}

static void sample_script(struct v8_isolate *isolate, const struct v8_object *script,
			  struct samples *samples)
{
	struct v8_memory *memory = &isolate->memory;
	struct v8_object source;

	if (!v8_string_open(memory, v8_word(script, memory->layout->script.source), &source))
		return;
	for (int32_t id = 1; id <= FUNCTIONS_PER_SCRIPT && samples->cnt < SAMPLES_MAX; id++) {
		struct calibration_function *sample = &samples->items[samples->cnt];
		struct v8_shared shared;

		if (!v8_shared_of_script(isolate, script, id, &shared) ||
		    !v8_shared_bytecode(isolate, &shared, &sample->bytecode))
			continue;
		sample->start = 0;

		char *name = v8_shared_name(isolate, &shared, &sample->start);

		/* An anonymous function proves nothing. */
		samples->cnt += !name || name[0];
		sample->name_matches =
			name && name_precedes(memory, &source, name, (size_t)sample->start);
		sample->source_length = v8_string_length(&source);
		free(name);
	}
}

static void collect_samples(struct v8_isolate *isolate, struct samples *samples)
{
	struct v8_memory *memory = &isolate->memory;
	struct v8_array list;
	struct v8_object script;

	if (!v8_isolate_scripts(isolate, &list))
		return;
	for (size_t i = 0; i < MIN(list.cnt, SCRIPTS_MAX) && samples->cnt < SAMPLES_MAX; i++)
		if (v8_object_read_as(memory, v8_array_get(memory, &list, i),
				      memory->layout->types.script, &script))
			sample_script(isolate, &script, samples);
}

/* A function's table nearly always ends with its last bytecode, which returns. */
static bool table_fits(struct v8_isolate *isolate, const struct calibration_function *sample)
{
	v8_positions positions = { 0 };
	bool fits = v8_bytecode_positions(isolate, &sample->bytecode, &positions) && positions.cnt;

	if (fits) {
		const struct v8_position_entry *last = &positions.items[positions.cnt - 1];

		fits = (size_t)last->code_offset + 1 == v8_array_length(&sample->bytecode) &&
		       last->position.in_script >= sample->start &&
		       (size_t)last->position.in_script <= sample->source_length;
	}
	array_free(&positions);
	return fits;
}

static bool tables_fit(struct v8_isolate *isolate, const struct samples *samples)
{
	size_t fitting_cnt = 0;

	for (size_t i = 0; i < samples->cnt && fitting_cnt < SAMPLES_MIN; i++)
		fitting_cnt += table_fits(isolate, &samples->items[i]);
	return fitting_cnt == SAMPLES_MIN;
}

static void find_position_tables(struct v8_isolate *isolate, const struct samples *samples)
{
	for (uint16_t bits = 1; bits <= FLAG_BITS_MAX; bits++) {
		for (size_t slot = FIRST_BYTECODE_SLOT; slot < isolate->offsets.bytecode_data;
		     slot += V8_WORD_SZ) {
			isolate->position_flag_bits = bits;
			isolate->bytecode_positions = (uint16_t)slot;
			if (tables_fit(isolate, samples))
				return;
		}
	}
	isolate->bytecode_positions = 0;
}

int v8_calibrate(struct v8_isolate *isolate, struct diag *d)
{
	struct samples samples = { 0 };
	size_t matching_cnt = 0;
	int version = isolate->memory.layout->version;

	collect_samples(isolate, &samples);
	for (size_t i = 0; i < samples.cnt; i++)
		matching_cnt += samples.items[i].name_matches;
	if (matching_cnt < SAMPLES_MIN)
		return diag_fail(d, -EAGAIN,
				 "the functions of V8 %d.%d cannot be read: %zu of %zu names match "
				 "their source",
				 V8_MAJOR(version), V8_MINOR(version), matching_cnt, samples.cnt);
	find_position_tables(isolate, &samples);
	return 0;
}
