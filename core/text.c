#include "core/text.h"

#include <stdint.h>
#include <unistr.h>

void text_copy_valid(char *out, size_t out_sz, const char *text)
{
	const uint8_t *in = (const uint8_t *)text;
	size_t left = strlen(text), used = 0;

	while (left) {
		ucs4_t character;
		int taken = u8_mbtouc(&character, in, left);
		int put = u8_uctomb((uint8_t *)out + used, character, (int)(out_sz - 1 - used));

		if (put < 0)
			break;
		in += taken;
		left -= (size_t)taken;
		used += (size_t)put;
	}
	out[used] = '\0';
}
