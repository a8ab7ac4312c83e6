#include "userspace/analysis/memory/leak_site.h"

#define LEAK_SHARE_MIN 0.3

const struct frame *leak_site_of(const struct allocation_report *allocations,
				 const struct heap_census *census)
{
	const struct census_holder *leak = census_leak(census);

	if (!allocations || !leak)
		return NULL;

	const struct allocation_site *keeper = allocations_keeper(allocations, census->tid);
	const struct allocation_site *busiest = allocations_busiest(allocations, census->tid);

	if (keeper || !busiest || !(busiest->percentage > 0))
		return keeper ? keeper->frame : NULL;

	/* With too few scavenges nothing is seen to be kept. But the other lines may be too small.
	 */
	double others_bytes = (double)busiest->bytes * (100 / busiest->percentage - 1);
	double growth_bytes = (double)census_growth_bytes(&leak->held.figures);

	return MIN(growth_bytes - others_bytes, (double)busiest->bytes) >=
			       LEAK_SHARE_MIN * growth_bytes
		       ? busiest->frame
		       : NULL;
}
