/*
 * Samples say which lines allocate what survives, not of which class. A cache that only turns over
 * keeps much, and so does a second leak. So a line is named only if something ties it to this one.
 */
#include "userspace/analysis/memory/leak_site.h"

#include "core/text.h"

#define CONSTRUCTING_SHARE_MIN 0.6

/* Is the class's constructor the site's own function, or one that it has called? */
static bool constructs(const struct allocation_site *site, const char *class_name)
{
	for (size_t i = 0; i < site->stack.cnt; i++) {
		if (text_equals(site->stack.frames[i]->name, class_name))
			return true;
		if (frame_same_function(site->stack.frames[i], site->frame))
			break;
	}
	return false;
}

/* NULL unless one function makes most of the class's instances. */
static const struct allocation_site *constructing_site(const struct allocation_report *allocations,
						       pid_t tid, const char *class_name)
{
	const struct allocation_site *heaviest = NULL;
	double all_bytes = 0, its_bytes = 0;

	array_for_each(site, &allocations->sites)
		if (site->loop.tid == tid && constructs(site, class_name) &&
		    (!heaviest || site->bytes > heaviest->bytes))
			heaviest = site;
	array_for_each(site, &allocations->sites) {
		if (!heaviest || site->loop.tid != tid || !constructs(site, class_name))
			continue;
		all_bytes += (double)site->bytes;
		its_bytes +=
			frame_same_function(site->frame, heaviest->frame) ? (double)site->bytes : 0;
	}
	return its_bytes >= CONSTRUCTING_SHARE_MIN * all_bytes ? heaviest : NULL;
}

const struct allocation_site *holder_site_of(const struct allocation_report *allocations,
					     const struct heap_census *census,
					     const struct census_holder *holder)
{
	return allocations_grower(allocations, census->tid,
				  census_bytes_per_s(census, &holder->held.figures))
		       ?: constructing_site(allocations, census->tid, holder->held.class_name);
}

const struct frame *leak_site_of(const struct allocation_report *allocations,
				 const struct heap_census *census)
{
	const struct census_holder *leak = census_leak(census);
	const struct allocation_site *site =
		allocations && leak ? holder_site_of(allocations, census, leak) : NULL;

	return site ? site->frame : NULL;
}
