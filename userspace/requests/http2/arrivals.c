/* A sender writes each batch of frames at once, so under TLS a segment is taken for one record. */
#include "userspace/requests/http2/arrivals.h"

#include <string.h>

#include "userspace/requests/connections.h"

#define LATER_MAX 16384
/* A record's head and tag: under TLS 1.3, and at least and at most with the AEADs of 1.2. */
#define USUAL_OVERHEAD_SZ 22
#define OVERHEAD_MIN_SZ 21
#define OVERHEAD_MAX_SZ 29

void arrivals_add_later(struct arrivals *arrivals, uint32_t unread_sz, uint64_t time_ns)
{
	uint64_t offset = arrivals->read_end + unread_sz;
	size_t cnt = arrivals->later.cnt;

	/* The last one added nothing to what can be read: it came twice, or out of order. */
	if (cnt && offset == arrivals->later.items[cnt - 1].offset)
		arrivals->later.items[cnt - 1].time_ns = time_ns;
	else if (cnt < LATER_MAX && (!cnt || offset > arrivals->later.items[cnt - 1].offset))
		*array_push(&arrivals->later) = (struct later_arrival){ offset, time_ns };
}

void arrivals_see_read(struct arrivals *arrivals, uint32_t sz, uint64_t first_ns, bool is_tls)
{
	struct later_arrival *later = arrivals->later.items;
	size_t old_cnt =
		count_leading(i, arrivals->later.cnt, later[i].offset <= arrivals->read_end);
	/* After a read that filled libuv's buffer, the next begins within a known segment. */
	bool goes_on =
		!first_ns && old_cnt && arrivals->read_end - arrivals->read_start >= FULL_READ_SZ;

	arrivals->first_ns = goes_on ? later[old_cnt - 1].time_ns : first_ns;
	arrivals->later.cnt -= old_cnt;
	if (old_cnt)
		memmove(later, later + old_cnt, arrivals->later.cnt * sizeof(*later));
	arrivals->read_start = arrivals->read_end;
	arrivals->read_end += sz;
	if (is_tls && !arrivals->overhead_sz)
		arrivals->overhead_sz = USUAL_OVERHEAD_SZ;
}

void arrivals_see_parsed(struct arrivals *arrivals, uint32_t sz)
{
	uint64_t rest_sz = arrivals->read_end - arrivals->read_start - sz;

	/* With one more frame, even an empty one, the rest would be larger. */
	if (arrivals->overhead_sz && rest_sz >= OVERHEAD_MIN_SZ && rest_sz <= OVERHEAD_MAX_SZ)
		arrivals->overhead_sz = (uint32_t)rest_sz;
}

uint64_t arrivals_time_of(const struct arrivals *arrivals, uint32_t position)
{
	const struct later_arrival *later = arrivals->later.items;
	size_t cnt =
		count_leading(i, arrivals->later.cnt,
			      later[i].offset < arrivals->read_end &&
				      later[i].offset <= arrivals->read_start + position +
								 (i + 1) * arrivals->overhead_sz);

	return cnt ? later[cnt - 1].time_ns : arrivals->first_ns;
}
