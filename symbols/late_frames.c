#include "symbols/late_frames.h"

static const struct late_frame *find(const struct late_frames *late, const struct frame *early)
{
	const struct late_frame *entry;

	HASH_FIND_PTR(late->table, &early, entry);
	return entry;
}

void late_frames_add(struct late_frames *late, const struct frame *early,
		     const struct frame *mapped)
{
	if (early == mapped || find(late, early))
		return;

	struct late_frame *entry = must_new(struct late_frame, .early = early, .mapped = mapped);

	HASH_ADD_PTR(late->table, early, entry);
}

const struct frame *late_frames_find(const struct late_frames *late, const struct frame *frame)
{
	const struct late_frame *entry = find(late, frame);

	return entry ? entry->mapped : frame;
}

void late_frames_release(struct late_frames *late)
{
	hash_free_all(late->table, free);
}
