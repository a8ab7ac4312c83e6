/*
 * Samples say which lines allocate what survives, not of which class. A cache that only turns over
 * keeps much, and so does a second leak. So a line is named only if something ties it to this one.
 */
#include "userspace/analysis/memory/leak_site.h"

#include "core/text.h"

#define LEAK_SHARE_MIN 0.3
/* Estimates are coarse, and the sampling outlasts the census. */
#define KEPT_PER_GROWN_BYTE_MAX 4
#define CONSTRUCTING_SHARE_MIN 0.6

static double growth_of(const struct census_holder *holder)
{
	return (double)census_growth_bytes(&holder->held.figures);
}

/* Does nothing else in this loop keep as much as the leak does? */
static bool is_only_keeper(const struct allocation_report *allocations,
			   const struct heap_census *census, const struct census_holder *leak)
{
	double kept_bytes = 0;

	array_for_each(other, &census->holders)
		if (other != leak && !other->held.part_of && census_holder_grows(census, other) &&
		    growth_of(other) > LEAK_SHARE_MIN * growth_of(leak))
			return false;
	array_for_each(site, &allocations->sites)
		kept_bytes += site->loop.tid == census->tid ? (double)site->kept_bytes : 0;
	return kept_bytes <= KEPT_PER_GROWN_BYTE_MAX * growth_of(leak);
}

/* With too few scavenges nothing is seen to be kept. But the other lines may be too small. */
static const struct allocation_site *only_large_site(const struct allocation_report *allocations,
						     pid_t tid, double growth_bytes)
{
	const struct allocation_site *busiest = allocations_busiest(allocations, tid);

	if (!busiest || !(busiest->percentage > 0))
		return NULL;

	double others_bytes = (double)busiest->bytes * (100 / busiest->percentage - 1);

	return MIN(growth_bytes - others_bytes, (double)busiest->bytes) >=
			       LEAK_SHARE_MIN * growth_bytes
		       ? busiest
		       : NULL;
}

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

const struct frame *leak_site_of(const struct allocation_report *allocations,
				 const struct heap_census *census)
{
	const struct census_holder *leak = census_leak(census);
	const struct allocation_site *site = NULL;

	if (!allocations || !leak)
		return NULL;
	if (is_only_keeper(allocations, census, leak))
		site = allocations_keeper(allocations, census->tid)
			       ?: only_large_site(allocations, census->tid, growth_of(leak));
	site = site ?: constructing_site(allocations, census->tid, leak->held.class_name);
	return site ? site->frame : NULL;
}
