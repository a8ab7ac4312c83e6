#include "tests/unit/support/sample_report.h"

#include "core/clock.h"

#define MS(ms) ((uint64_t)((ms)*1e6))
#define PID 4242
#define LOOP_CNT_MAX 50
#define MAIN_LOOP                   \
	{                           \
		PID, PID, LOOP_MAIN \
	}
#define LIST(array, item_cnt)                       \
	{                                           \
		.items = (array), .cnt = (item_cnt) \
	}
#define STACK(array)                       \
	{                                  \
		(array), ARRAY_SIZE(array) \
	}

#define JS_FRAME(id, whose, function, path, ...)             \
	static const struct frame id = { .kind = FRAME_JS,   \
					 .origin = (whose),  \
					 .name = (function), \
					 .url = (path),      \
					 __VA_ARGS__ }
#define NATIVE_FRAME(id, function)                                 \
	static const struct frame id = { .kind = FRAME_NATIVE,     \
					 .origin = ORIGIN_RUNTIME, \
					 .name = (function),       \
					 .url = "/usr/bin/node" }

JS_FRAME(on_headers, ORIGIN_RUNTIME, "parserOnHeadersComplete", "node:_http_common",
	 .at = { 119, 17 });
JS_FRAME(emit, ORIGIN_RUNTIME, "emit", "node:internal/events", .at = { 518, 28 });
JS_FRAME(dispatch, ORIGIN_PACKAGE, "dispatch", "/srv/shop/node_modules/express/lib/route.js",
	 .package = "express", .at = { 119, 3 });
JS_FRAME(route, ORIGIN_APP, "", "/srv/shop/src/routes.js", .at = { 18, 12 },
	 .defined_at = { 16, 20 });
JS_FRAME(load_catalog, ORIGIN_APP, "loadCatalog", "/srv/shop/src/catalog.ts", .at = { 42, 24 },
	 .defined_at = { 39, 21 }, .source_text = "const catalog = JSON.parse(text);",
	 .generated_url = "/srv/shop/dist/main.js", .generated_at = { 1, 9120 });
JS_FRAME(parse, ORIGIN_BUILTIN, "parse", NULL);
JS_FRAME(validate, ORIGIN_APP, "isValidEmail", "/srv/shop/src/validate.js", .at = { 7, 16 },
	 .defined_at = { 6, 22 }, .source_text = "return EMAIL.test(address);");
JS_FRAME(login, ORIGIN_APP, "checkPassword", "/srv/shop/src/auth.js", .at = { 23, 23 },
	 .defined_at = { 21, 23 },
	 .source_text =
		 "const hash = crypto.pbkdf2Sync(password, user.salt, 210000, 64, 'sha512');");
JS_FRAME(pbkdf2, ORIGIN_RUNTIME, "pbkdf2Sync", "node:internal/crypto/pbkdf2", .at = { 72, 31 });
JS_FRAME(read_flags, ORIGIN_APP, "readFlags", "/srv/shop/src/flags.js", .at = { 9, 13 },
	 .defined_at = { 8, 19 }, .source_text = "return fs.readFileSync(FLAGS, 'utf8');");
JS_FRAME(read_file, ORIGIN_RUNTIME, "readFileSync", "node:fs", .at = { 441, 20 });
NATIVE_FRAME(run_loop, "uv_run");
NATIVE_FRAME(c_entry, "Builtins_CEntry_Return1_ArgvOnStack_BuiltinExit");
NATIVE_FRAME(builtin_parse, "v8::internal::Builtin_JsonParse");
NATIVE_FRAME(scan, "v8::internal::JsonParser::ScanJsonString");
NATIVE_FRAME(derive, "node::crypto::CryptoJob::Run");

#define REQUEST &route, &dispatch, &dispatch, &emit, &on_headers, &run_loop
static const struct frame *const json_stack[] = { &scan,  &builtin_parse, &c_entry,
						  &parse, &load_catalog,  REQUEST };
static const struct frame *const regex_stack[] = { &validate, REQUEST };
static const struct frame *const crypto_stack[] = { &derive, &pbkdf2, &login, REQUEST };
static const struct frame *const read_stack[] = { &read_file, &read_flags, REQUEST };
static const struct frame *const catalog_stack[] = { &load_catalog, &route, &dispatch };

static const struct finding service_findings[] = {
	{ .loop = MAIN_LOOP,
	  .severity = SEVERITY_HIGH,
	  .stall_cnt = 14,
	  .total_ns = MS(4310.2),
	  .worst_ns = MS(355),
	  .breakdown_ns = { [PART_NATIVE] = MS(3300),
			    [PART_GC] = MS(520),
			    [PART_IO_WAIT] = MS(480),
			    [PART_JS] = MS(10.2) },
	  .blame = { .cause = CAUSE_JSON,
		     .share_ns = { [CAUSE_JSON] = MS(3820), [CAUSE_SYNC_IO] = MS(480) },
		     .culprit = &load_catalog,
		     .stack = STACK(json_stack),
		     .evidence.texts[EVIDENCE_OPERATION] = "JSON.parse",
		     .evidence.terms[EVIDENCE_OPERATION] = TERM_JSON_PARSE } },
	{ .loop = MAIN_LOOP,
	  .severity = SEVERITY_MEDIUM,
	  .stall_cnt = 4,
	  .total_ns = MS(812),
	  .worst_ns = MS(250),
	  .breakdown_ns[PART_JS] = MS(812),
	  .blame = { .cause = CAUSE_REGEX,
		     .culprit = &validate,
		     .stack = STACK(regex_stack),
		     .evidence.texts[EVIDENCE_REGEX] = "^([a-z0-9]+[.]?)+@[a-z]+$" } },
	{ .loop = MAIN_LOOP,
	  .severity = SEVERITY_LOW,
	  .stall_cnt = 1,
	  .total_ns = MS(88),
	  .worst_ns = MS(88),
	  .breakdown_ns[PART_NATIVE] = MS(88),
	  .blame = { .cause = CAUSE_CRYPTO,
		     .culprit = &login,
		     .stack = STACK(crypto_stack),
		     .evidence.texts[EVIDENCE_OPERATION] = "pbkdf2",
		     .evidence.terms[EVIDENCE_OPERATION] = TERM_PBKDF2 } },
	{ .loop = MAIN_LOOP,
	  .severity = SEVERITY_LOW,
	  .wake_delay_cnt = 1,
	  .total_ns = MS(61),
	  .worst_ns = MS(61),
	  .blame = { .cause = CAUSE_THROTTLED,
		     .evidence.numbers = { [EVIDENCE_QUOTA_NS] = MS(50),
					   [EVIDENCE_PERIOD_NS] = MS(100) } } },
};

static struct report report;
static struct {
	struct target_summary targets[LOOP_CNT_MAX];
	struct loop_summary loops[LOOP_CNT_MAX];
	struct finding findings[LOOP_CNT_MAX];
	struct cpu_usage cpu[LOOP_CNT_MAX];
} lists;
static struct hot_function hot_functions[2];
static struct gc_pause gc_pause;
static struct stall stall;
static struct wake_delay wake_delay;
static struct advisory advisory;

struct report *sample_healthy_report(void)
{
	lists.targets[0] = (struct target_summary){ .pid = PID,
						    .node_version = "22.24.0",
						    .title = "node server.js",
						    .rss_bytes = 300 * MIB };
	gc_pause = (struct gc_pause){ MS(81600), MS(20), GC_MARK_COMPACT };
	lists.loops[0] = (struct loop_summary){
		.id = MAIN_LOOP,
		.watched_ns = MS(10000),
		.busy_ns = MS(6500),
		.turn_cnt = 12345,
		.turn_p50_ns = MS(0.42),
		.turn_p90_ns = MS(1.2),
		.turn_p99_ns = MS(12),
		.turn_max_ns = MS(31),
		.gc_cnt = 40,
		.gc_total_ns = MS(580),
		.gc_worst_ns = MS(20),
		.gc_pauses = LIST(&gc_pause, 1),
		.heap_used_bytes = 120 * MIB,
		.heap_limit_bytes = 4096 * MIB,
	};
	hot_functions[0] = (struct hot_function){ MAIN_LOOP, &load_catalog, MS(4300), 43,
						  STACK(catalog_stack) };
	hot_functions[1] = (struct hot_function){ MAIN_LOOP, &dispatch, MS(0.5), 0.005, { 0 } };
	lists.cpu[SOURCE_THREAD] = (struct cpu_usage){ .source = SOURCE_THREAD,
						       .pid = PID,
						       .tid = PID,
						       .usage_known = true,
						       .used_ns = MS(6200),
						       .percent = 62 };
	lists.cpu[SOURCE_PROCESS] = (struct cpu_usage){ .source = SOURCE_PROCESS,
							.pid = PID,
							.usage_known = true,
							.used_ns = MS(7100),
							.percent = 71 };
	lists.cpu[SOURCE_CGROUP] = (struct cpu_usage){ .source = SOURCE_CGROUP,
						       .name = "/shop.service",
						       .quota_ns = MS(50),
						       .period_ns = MS(100),
						       .throttled_ns = MS(640),
						       .throttled_periods = 12 };
	lists.cpu[SOURCE_HOST] = (struct cpu_usage){ .source = SOURCE_HOST,
						     .usage_known = true,
						     .used_ns = MS(9000),
						     .percent = 45,
						     .cpu_cnt = 2 };
	report = (struct report){
		.engine = "ebpf",
		.threshold_ns = MS(50),
		.start_ns = UINT64_C(81234567000),
		.duration_ns = MS(10000),
		.wall_start_ns = UINT64_C(1798214400) * NS_PER_S,
		.targets = LIST(lists.targets, 1),
		.loops = LIST(lists.loops, 1),
		.hot_functions = LIST(hot_functions, ARRAY_SIZE(hot_functions)),
		.cpu = LIST(lists.cpu, SOURCE_HOST + 1),
		.quality = { .samples = 3120, .js_frames = 40210 },
	};
	return &report;
}

struct report *sample_blocked_report(void)
{
	sample_healthy_report();
	for (size_t i = 0; i < ARRAY_SIZE(service_findings); i++)
		lists.findings[i] = service_findings[i];
	lists.loops[0].stall_cnt = 19;
	lists.loops[0].stalled_ns = MS(5210);
	lists.loops[0].turn_max_ns = MS(355);
	stall = (struct stall){
		.id = 1,
		.loop = MAIN_LOOP,
		.start_ns = UINT64_C(81502113400),
		.duration_ns = UINT64_C(312400400),
		.sample_cnt = 300,
		.breakdown_ns = { [PART_NATIVE] = UINT64_C(300000200),
				  [PART_GC] = UINT64_C(12400200) },
		.blame = lists.findings[0].blame,
	};
	wake_delay = (struct wake_delay){ MAIN_LOOP, MS(83000), MS(61), lists.findings[3].blame };
	advisory = (struct advisory){
		.loop = MAIN_LOOP,
		.total_ns = MS(650),
		.percentage = 6.5,
		.busy_percentage = 50.4,
		.blame = { .cause = CAUSE_SYNC_IO,
			   .culprit = &read_flags,
			   .stack = STACK(read_stack),
			   .evidence.texts = { [EVIDENCE_CALL] = "read",
					       [EVIDENCE_PATH] = "/etc/shop/flags.json" } },
	};
	report.findings =
		(__typeof__(report.findings))LIST(lists.findings, ARRAY_SIZE(service_findings));
	report.stalls = (__typeof__(report.stalls))LIST(&stall, 1);
	report.wake_delays = (__typeof__(report.wake_delays))LIST(&wake_delay, 1);
	report.advisories = (__typeof__(report.advisories))LIST(&advisory, 1);
	report.omitted.stalls = 18;
	return &report;
}

struct report *sample_cluster_report(void)
{
	const int process_cnt = LOOP_CNT_MAX / 2;

	sample_blocked_report();
	for (int i = 0; i < LOOP_CNT_MAX; i++) {
		pid_t pid = PID + 100 * (i % process_cnt);
		bool worker = i >= process_cnt;

		lists.targets[i] = lists.targets[0];
		lists.targets[i].pid = pid;
		lists.loops[i] = lists.loops[0];
		lists.loops[i].id =
			(struct loop_id){ pid, pid + worker, worker ? LOOP_WORKER : LOOP_MAIN };
		lists.findings[i] = lists.findings[0];
		lists.findings[i].loop = lists.loops[i].id;
		lists.cpu[i] = lists.cpu[0];
		lists.cpu[i].pid = pid;
		lists.cpu[i].tid = lists.loops[i].id.tid;
	}
	report.targets.cnt = process_cnt;
	report.loops.cnt = report.findings.cnt = report.cpu.cnt = LOOP_CNT_MAX;
	return &report;
}

FILE *capture_begin(struct capture *capture)
{
	capture->out = open_memstream(&capture->text, &capture->sz);
	if (!capture->out)
		out_of_memory();
	return capture->out;
}

char *capture_end(struct capture *capture)
{
	fclose(capture->out);
	return capture->text;
}
