#include "userspace/server/trace_search.h"

#include "core/clock.h"
#include "userspace/report/json/values.h"
#include "userspace/report/json/writer.h"
#include "userspace/server/listing.h"

#define HITS_MAX 50
#define HITS_MAX_SZ (64 * MIB)
#define PATIENCE_NS (60 * NS_PER_S)

void trace_search_write(FILE *out, const struct library_listing *listing,
			const struct selection *selection, struct summary_cache *summaries,
			struct job_runner *job_runner, struct job job)
{
	uint64_t deadline_ns = clock_now_ns() + PATIENCE_NS;
	size_t hit_cnt = 0, hits_sz = 0, searched_cnt = 0, skipped_cnt = 0;
	struct json_writer writer = json_begin(out, true);

	json_begin_list(&writer, "hits");
	array_for_each(entry, &listing->entries) {
		if (!selection_may_have(selection, entry) ||
		    (selection->service &&
		     summary_cache_presence(summaries, entry, selection) <= PRESENCE_UNREADABLE))
			continue;
		if (hit_cnt == HITS_MAX || hits_sz > HITS_MAX_SZ || clock_now_ns() > deadline_ns) {
			skipped_cnt++;
			continue;
		}
		job.subject = excerpt_of(entry, (struct wall_range){ 0 }, NULL);

		struct answer answer = job_runner_run(job_runner, &job);

		if (answer.status == STATUS_OK) {
			cJSON *hit = listing_label(entry);

			json_add(hit, "report", listing_embed(answer.text));
			json_item(&writer, hit);
			hits_sz += strlen(answer.text);
			hit_cnt++;
		}
		if (answer.status == STATUS_OK || answer.status == STATUS_NOT_FOUND)
			searched_cnt++;
		else
			skipped_cnt++;
		free(answer.text);
	}
	json_end_list(&writer);
	json_member(&writer, "searched", json_count(searched_cnt));
	json_member(&writer, "skipped", json_count(skipped_cnt));
	json_member(&writer, "cut", cJSON_CreateBool(listing->cut || listing->partial));
	json_end(&writer);
}
