#include "tests/fuzz/fuzz.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/text.h"
#include "userspace/report/export/exports.h"
#include "userspace/report/html/html.h"
#include "userspace/report/render.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t sz);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t sz, size_t max_sz, unsigned int seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t sz, size_t max_sz);

static const struct harness *const harnesses[] = {
	&graphql_harness,  &http2_harness,	&cdp_harness,	     &census_harness,
	&elf_harness,	   &inspector_harness,	&kubernetes_harness, &http_harness,
	&outbound_harness, &perf_map_harness,	&pool_harness,	     &recording_harness,
	&report_harness,   &source_map_harness, &spans_harness,	     &v8_harness,
	&values_harness,   &mask_harness,	&decoder_harness,    &function_names_harness,
	&pending_harness,  &postgres_harness,	&mysql_harness,	     &redis_harness,
	&mongodb_harness,  &otlp_harness,	&typed_harness,	     &arm64_decoder_harness,
};
static const struct harness *chosen;

struct process *fuzz_self;
FILE *fuzz_nowhere;

void fuzz_fail(const char *condition)
{
	fprintf(stderr, "This does not hold: %s\n", condition);
	abort();
}

void fuzz_read_text(const char *text)
{
	if (text)
		fputs(text, fuzz_nowhere);
}

static void hear_warning(void *context, struct warning warning)
{
	(void)context;
	terminal_put(fuzz_nowhere, warning.text);
}

const struct warner fuzz_warner = { hear_warning, NULL };

const char *fuzz_path(const char *name)
{
	static char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", getenv("FUZZ_DIR"), name);
	return path;
}

void fuzz_write(const char *path, const void *data, size_t sz)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);

	/* Not O_TRUNC, after which ext4 writes to the disk at once. */
	fuzz_require(fd >= 0 && write(fd, data, sz) == (ssize_t)sz && !ftruncate(fd, (off_t)sz));
	close(fd);
}

void fuzz_seed(const void *data, size_t sz)
{
	static unsigned int cnt;
	char name[32];

	snprintf(name, sizeof(name), "corpus/seed-%u", cnt++);
	fuzz_write(fuzz_path(name), data, sz);
}

int fuzz_file(const void *data, size_t sz)
{
	int fd = memfd_create("input", MFD_CLOEXEC);

	fuzz_require(fd >= 0 && pwrite(fd, data, sz, 0) == (ssize_t)sz);
	return fd;
}

struct cdp_socket fuzz_socket(int *peer_fd)
{
	int ends[2];

	fuzz_require(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) &&
		     !fcntl(ends[0], F_SETFL, O_NONBLOCK));
	*peer_fd = ends[1];
	return (struct cdp_socket){ ends[0], "peer", "peer" };
}

void fuzz_render(const struct report *report, struct timeline *timeline)
{
	text_report(fuzz_nowhere,
		    &(struct text_style){ .colour = true, .width = 100, .details = true }, report);
	markdown_report(fuzz_nowhere, &(struct text_style){ .markdown = true }, report, NULL, NULL);
	json_report(fuzz_nowhere, report);
	if (!timeline)
		return;
	timeline_settle(timeline, HTML_SLICES_MAX);
	folded_export(fuzz_nowhere, report, timeline);
	pprof_export(fuzz_nowhere, report, timeline);
	trace_export(fuzz_nowhere, report, timeline);
	cpuprofile_export(fuzz_nowhere, report, timeline);
	html_page(fuzz_nowhere, &(struct html_content){ .report = report, .timeline = timeline });
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	struct diag d;

	(void)argc, (void)argv;
	for (size_t i = 0; i < ARRAY_SIZE(harnesses); i++)
		if (text_equals(getenv("FUZZ_HARNESS"), harnesses[i]->name))
			chosen = harnesses[i];
	if (!chosen || !getenv("FUZZ_DIR")) {
		fputs("No such harness; `make fuzz ARGS=--help` names them\n", stderr);
		exit(1);
	}
	fuzz_nowhere = fopen("/dev/null", "we");
	fuzz_require(fuzz_nowhere && !process_open(getpid(), &fuzz_self, &d));
	if (chosen->prepare)
		chosen->prepare();
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t sz)
{
	char *text = must_calloc(sz + 1, 1);

	memcpy(text, data, sz);
	chosen->run(text, sz);
	free(text);
	return 0;
}

void fuzz_exaggerate_text(struct seeded *random, const uint8_t *data, size_t sz, struct bytes *out)
{
	static const char *const extremes[] = {
		"0",
		"-1",
		"1e-320",
		"65536",
		"2147483647",
		"4294967295",
		"9007199254740992",
		"1152921504606846976",
		"18446744073709551615",
		"1e300",
		"1e999",
		"-1e999",
		"null",
		"[]",
	};
	size_t rarity = 2 + seeded_below(random, 1 + sz / 32);

	for (size_t at = 0, end; at < sz; at = end) {
		const char *extreme = extremes[seeded_below(random, ARRAY_SIZE(extremes))];
		bool is_number =
			at && isdigit(data[at]) && data[at - 1] && strchr(":,[", data[at - 1]);

		for (end = at + 1;
		     is_number && end < sz && (isdigit(data[end]) || data[end] == '.');)
			end++;
		if (is_number && !seeded_below(random, rarity))
			bytes_put(out, extreme, strlen(extreme));
		else
			bytes_put(out, data + at, end - at);
	}
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t sz, size_t max_sz, unsigned int seed)
{
	struct bytes changed = { 0 };

	if (chosen->exaggerate && seed % 2)
		chosen->exaggerate(&(struct seeded){ seed }, data, sz, &changed);
	if (changed.cnt && changed.cnt <= max_sz) {
		sz = changed.cnt;
		memcpy(data, changed.items, sz);
	} else {
		sz = LLVMFuzzerMutate(data, sz, max_sz);
	}
	array_free(&changed);
	return sz;
}
