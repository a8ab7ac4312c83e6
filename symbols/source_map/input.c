#include "symbols/source_map/input.h"

#include <nettle/base64.h>
#include <string.h>
#include <unistd.h>

#include "symbols/source_map/urls.h"

#define GROUP_SZ 3
#define ENCODED_GROUP_SZ 4
#define GROUPS_PER_STEP ((size_t)8192)
#define URL_END_SZ 1024

static bool read_stored(const struct map_input *input, size_t offset, char *out, size_t sz)
{
	if (input->bytes) {
		memcpy(out, input->bytes + input->start + offset, sz);
		return true;
	}
	if (input->process)
		return process_read(input->process, input->start + offset, out, sz);
	return pread(input->fd, out, sz, (off_t)(input->start + offset)) == (ssize_t)sz;
}

/* Base64 can be entered at any group. */
static bool read_base64(const struct map_input *input, size_t offset, char *out, size_t sz)
{
	char text[GROUPS_PER_STEP * ENCODED_GROUP_SZ];
	uint8_t decoded[GROUPS_PER_STEP * GROUP_SZ];

	while (sz) {
		size_t skipped_sz = offset % GROUP_SZ, decoded_sz;
		size_t step_sz = MIN(sz, sizeof(decoded) - skipped_sz);
		size_t text_sz = howmany((skipped_sz + step_sz) * ENCODED_GROUP_SZ, GROUP_SZ);
		struct base64_decode_ctx decoder;

		base64_decode_init(&decoder);
		if (!read_stored(input, offset / GROUP_SZ * ENCODED_GROUP_SZ, text, text_sz) ||
		    !base64_decode_update(&decoder, &decoded_sz, decoded, text_sz, text) ||
		    decoded_sz < skipped_sz + step_sz)
			return false;
		out = mempcpy(out, decoded + skipped_sz, step_sz);
		offset += step_sz;
		sz -= step_sz;
	}
	return true;
}

bool map_input_read(const struct map_input *input, size_t offset, char *out, size_t sz)
{
	if (input->is_cancelled || offset > input->sz || sz > input->sz - offset)
		return false;
	return (input->is_base64 ? read_base64 : read_stored)(input, offset, out, sz);
}

bool map_url_of_long_data(const struct map_input *place, struct map_url *out)
{
	char head[URL_END_SZ + 1] = "", end[URL_END_SZ + 1] = "";

	if (place->sz <= MAP_SMALL_MAX_SZ || !map_input_read(place, 0, head, URL_END_SZ) ||
	    !map_input_read(place, place->sz - URL_END_SZ, end, URL_END_SZ) || !url_is_data(head) ||
	    !url_is_base64(head))
		return false;

	size_t head_sz = strcspn(head, ",") + 1;

	/* The padding, which may be escaped, and the end of the line. */
	end[strcspn(end, "=% \t\r\n")] = '\0';

	size_t text_sz = place->sz - head_sz - (URL_END_SZ - strlen(end));

	*out = (struct map_url){ must_strdup(end),
				 { .fd = -1,
				   .sz = text_sz * GROUP_SZ / ENCODED_GROUP_SZ,
				   .process = place->process,
				   .start = place->start + head_sz,
				   .is_base64 = true } };
	return true;
}
