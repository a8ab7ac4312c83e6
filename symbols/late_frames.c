#include "symbols/late_frames.h"

void late_frames_add(struct late_frames *late, const struct frame *early,
		     const struct frame *mapped)
{
	if (early == mapped || hash_find(late->table, early, early))
		return;

	struct late_frame *entry = must_new(struct late_frame, .early = early, .mapped = mapped);

	HASH_ADD_PTR(late->table, early, entry);
}

const struct frame *late_frames_find(const struct late_frames *late, const struct frame *frame)
{
	const struct late_frame *entry = hash_find(late->table, early, frame);

	return entry ? entry->mapped : frame;
}

void late_frames_release(struct late_frames *late)
{
	hash_free_all(late->table, free);
}
