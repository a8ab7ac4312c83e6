/* Chooses a connection's protocol from the table. */
#include "userspace/requests/protocols/protocol.h"

#include <string.h>

#include "core/memory.h"
#include "userspace/requests/protocols/table.h"

#define AS_DECLARATION(name, starts) extern const struct protocol name;
#define AS_ROW(name, starts) { &(name), starts },

DATABASES(AS_DECLARATION)
PROTOCOLS(AS_DECLARATION)

const struct protocol_row all_protocols[] = { DATABASES(AS_ROW) PROTOCOLS(AS_ROW){ 0 } };

static const struct protocol_reader *reader_of(const struct protocol_row *row,
					       enum socket_side side)
{
	return side == SIDE_ACCEPTED ? &row->protocol->inbound : &row->protocol->outbound;
}

void protocol_choose(struct protocol_session *session, const struct protocol_row *rows,
		     enum socket_side side, const struct wire_bytes *input)
{
	const struct protocol_row *row = rows;

	if (session->is_settled)
		return;
	while (row[1].starts &&
	       !(input && reader_of(row, side)->state_sz && wire_starts(input, row->starts)))
		row++;
	if (row->protocol == session->protocol)
		return;
	protocol_end(session);
	*session = (struct protocol_session){ row->protocol, reader_of(row, side),
					      must_calloc(1, reader_of(row, side)->state_sz),
					      .is_settled = row[1].starts };
}

static void release_state(const struct protocol_session *session)
{
	if (session->protocol && session->protocol->release)
		session->protocol->release(session->state);
}

void protocol_end(struct protocol_session *session)
{
	release_state(session);
	free(session->state);
	*session = (struct protocol_session){ 0 };
}

void protocol_restart(struct protocol_session *session)
{
	release_state(session);
	if (session->state)
		memset(session->state, 0, session->reader->state_sz);
}

struct wire_bytes wire_bytes_of(const struct transfer_record *record)
{
	return (struct wire_bytes){ (const char *)record->bytes,
				    MIN(record->copied_sz, record->plain_sz), record->plain_sz,
				    record->tail_sz, .later_sz = record->later_sz };
}

bool wire_starts(const struct wire_bytes *input, int (*starts)(__u64 word, __u64 sz))
{
	uint64_t word = 0;

	if (!input->copied_sz)
		return false;
	memcpy(&word, input->bytes, MIN(input->copied_sz, sizeof(word)));
	return starts(word, input->sz + input->later_sz);
}

void wire_skip(struct wire_bytes *input, size_t sz)
{
	size_t seen_sz = MIN(sz, input->copied_sz);

	input->bytes += seen_sz;
	input->copied_sz -= seen_sz;
	input->sz -= sz;
	if (input->sz > input->copied_sz + input->tail_sz)
		return;
	/* The bytes that were not seen lie behind, so the tail is what is seen now. */
	input->bytes += input->copied_sz + input->tail_sz - input->sz;
	input->copied_sz = input->sz;
	input->tail_sz = 0;
}
