/* Reads the JavaScript object to which one of libuv's handles belongs. */
#include "core/mask/mask.h"
#include "core/text.h"
#include "symbols/v8/objects/wraps.h"
#include "symbols/v8/pending/chains.h"

#define READ_CNT 3000
#define ATTEMPT_CNT 3
#define PATH_SZ 1024

static void read_owner(struct v8_pending *reader, uint64_t wrap, bool with_request,
		       struct v8_handle_owner *out)
{
	uint64_t owner = v8_wrap_owner(reader->values, wrap);
	uint64_t response = value_at(reader, owner, "_httpMessage");
	char path[PATH_SZ];

	out->was_accepted = value_is_truthy(reader, value_at(reader, owner, "server"));
	out->is_responding = out->was_accepted &&
			     value_is_truthy(reader, value_at(reader, response, "_headerSent"));
	out->queued_bytes = v8_stream_queued_length(reader->values, owner);
	out->may_have_request =
		out->was_accepted && (value_is_truthy(reader, response) ||
				      !value_is_truthy(reader, value_at(reader, owner, "parser")));
	if (with_request && out->may_have_request && v8_is_pointer(response))
		chain_find_request(reader, (struct job_start){ 0 }, response, &out->request);
	if (v8_value_text(reader->values, value_at(reader, owner, "spawnfile"), path, sizeof(path)))
		mask_copy(MASK_NAME, out->program, sizeof(out->program), text_basename(path));
}

void v8_pending_handle_owner(struct v8_pending *reader, uint64_t wrap, bool with_request,
			     struct v8_handle_owner *out)
{
	for (int attempt = 0; attempt < ATTEMPT_CNT; attempt++) {
		*out = (struct v8_handle_owner){ 0 };
		pending_begin(reader, READ_CNT);
		read_owner(reader, wrap, with_request, out);
		if (pending_end(reader))
			return;
	}
	*out = (struct v8_handle_owner){ 0 };
}
