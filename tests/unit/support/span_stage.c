#include "tests/unit/support/span_stage.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/clock.h"

/* As in V8's mapping, a page that cannot be touched follows. */
#define MAPPING_SZ (RING_SZ + 4 * KIB)

void span_stage_open(struct span_stage *stage, struct event_sink sink,
		     struct trace_listener listener, uint32_t head)
{
	char *memory = mmap(NULL, MAPPING_SZ, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct diag d;

	*stage = (struct span_stage){ .outlet = { getpid(), getpid(), .sink = sink } };
	if (mprotect(memory, RING_SZ, PROT_READ | PROT_WRITE) ||
	    process_open(getpid(), &stage->node.process, &d))
		abort();
	stage->header = (struct ring_header *)memory;
	stage->slots = (struct ring_slot *)(memory + RING_HEADER_SZ);
	*stage->header = (struct ring_header){ RING_MAGIC, RING_VERSION, (uint32_t)getpid(), head };
	stage->process = (struct watched_process){ .node = &stage->node };
	stage->loop = (struct watched_loop){ .owner = &stage->process, .tid = getpid() };
	stage->feed = span_feed_new(&stage->loop);
	stage->spans =
		spans_new(&stage->outlet, (struct span_source){ span_feed_take, stage->feed },
			  listener, clock_now_ns());
	stage->start_ns = clock_now_ns();
}

void span_stage_close(struct span_stage *stage)
{
	spans_free(stage->spans);
	span_feed_free(stage->feed);
	process_free(stage->node.process);
	munmap(stage->header, MAPPING_SZ);
}

void span_stage_put(struct span_stage *stage, enum ring_kind kind, uint32_t number, uint64_t at_ns,
		    uint32_t parent, const char *name, const char *id)
{
	struct ring_slot record[RING_RECORD_MAX_SLOTS] = { 0 };
	uint32_t left_cnt = RING_SLOT_CNT - stage->header->head % RING_SLOT_CNT;
	char *payload = (char *)&record[1], *end = payload;

	if (kind == RING_SPAN)
		end = mempcpy(end, &parent, sizeof(parent));
	record->kind = kind;
	record->number = number;
	record->time_ms = ns_to_ms(stage->start_ns + at_ns);
	record->name_sz = name ? strlen(name) : 0;
	record->id_sz = id ? strlen(id) : 0;
	end = mempcpy(end, name ? name : "", record->name_sz);
	end = mempcpy(end, id ? id : "", record->id_sz);
	record->more_slot_cnt = howmany((size_t)(end - payload), sizeof(*record));
	if (record->more_slot_cnt >= left_cnt) {
		stage->slots[RING_SLOT_CNT - left_cnt] = (struct ring_slot){
			.kind = RING_PAD, .more_slot_cnt = left_cnt - 1, .time_ms = record->time_ms
		};
		stage->header->head += left_cnt;
	}
	for (size_t i = 0; i <= record->more_slot_cnt; i++)
		stage->slots[stage->header->head++ % RING_SLOT_CNT] = record[i];
}

void span_stage_play(struct span_stage *stage, uint64_t at_ns, struct event *event)
{
	span_feed_refresh(stage->feed);
	spans_advance(stage->spans, stage->start_ns + at_ns);
	if (!event)
		return;
	event->time_ns = stage->start_ns + at_ns;
	spans_observe(stage->spans, event);
}
