#include "userspace/target/loop_handles.h"

#define LOOP_HANDLE_QUEUE 16
#define HANDLE_MAX 1000000
#define WALK_TRIES 5

int loop_handles_find(const struct process *process, uint64_t loop_address,
		      bool (*matches)(void *context, const struct uv_handle_image *handle),
		      void *context)
{
	uint64_t head = loop_address + LOOP_HANDLE_QUEUE;

	for (int tried = 0; tried < WALK_TRIES; tried++) {
		uint64_t link = process_read_word(process, head);

		for (int walked = 0; link != head && walked < HANDLE_MAX; walked++) {
			struct uv_handle_image handle = { 0 };

			process_read_some(process, link - offsetof(struct uv_handle_image, next),
					  &handle, sizeof(handle));
			if (handle.loop != loop_address)
				break;
			if (matches(context, &handle))
				return 1;
			link = handle.next;
		}
		if (link == head)
			return 0;
	}
	return -1;
}
