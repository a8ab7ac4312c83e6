/* Set-up that is repeated on each call, though its result could be kept. */
#include "userspace/analysis/advice/row.h"

#define TLS_CLIENT                                                                    \
	"node:_tls_wrap,node:internal/tls/wrap#*connect|native#ossl_statem_client_*," \
	"tls_process_server_*,ssl_verify_cert_chain,node::crypto::TLSWrap::Start"
#define TLS "node:*tls*|native#node::crypto::SecureContext::*,node::crypto::TLSWrap::*"
#define INTL_SETUP                                                                            \
	"native#" V8 "JSDateTimeFormat::New," V8 "JSDateTimeFormat::CreateDateTimeFormat," V8 \
	"JSNumberFormat::New," V8 "JSCollator::New," V8 "JSPluralRules::New," V8              \
	"JSRelativeTimeFormat::New," V8 "JSListFormat::New," V8 "JSDisplayNames::New," V8     \
	"JSSegmenter::New|builtin#DateTimeFormat,NumberFormat,Collator"
#define ENVIRONMENT \
	"native#node::EnvGetter,node::EnvQuery,node::EnvEnumerator,node::RealEnvStore::*"
#define MODULES "node:internal/modules/*"

static const struct advice_row rows[] = {
	{ .id = "tls-connection-per-call",
	  .clues = { { .percent = 30, .in = TLS_CLIENT } },
	  .why = "Outgoing calls each make a new connection, with its own TLS context and "
		 "handshake.",
	  .fix = "Create one keep-alive agent, client or pool at start-up, and share it between "
		 "calls. If many connections are needed, give them one secureContext from "
		 "tls.createSecureContext().",
	  .code = "const agent = new https.Agent({ keepAlive: true, maxSockets: 50 }); // once" },
	{ .id = "key-parsing",
	  .clues = { { .percent = 25,
		       .in = "native#OSSL_DECODER_*,PEM_read_bio*,d2i_*,*TryParseP*Key,*ParseP*Key*"
			     "|node:internal/crypto/keys#createP*Key",
		       .not_in = TLS } },
	  .why = "A key or certificate is parsed from its text on each call.",
	  .fix = "Parse it once, with crypto.createPrivateKey(), createPublicKey() or "
		 "createSecretKey(), and pass that KeyObject.",
	  .code = "const key = crypto.createPrivateKey(pem); // once" },
	{ .id = "locale-compare",
	  .clues = { { .percent = 40,
		       .in = "builtin#localeCompare|native#" V8 "Intl::StringLocaleCompare",
		       .calling = INTL_SETUP } },
	  .why = "localeCompare with options builds a new collator for each comparison.",
	  .fix = "Create one Intl.Collator, and use its compare.",
	  .code = "const { compare } = new Intl.Collator('en', { numeric: true }); // once",
	  .changes_hot_line = true },
	{ .id = "to-locale-string",
	  .clues = { { .percent = 40, .in = "builtin#toLocale*String" },
		     { .percent = 15, .in = INTL_SETUP } },
	  .why = "toLocaleString and its like build a new formatter on each call that has options.",
	  .fix = "Create one Intl.DateTimeFormat or Intl.NumberFormat for each locale and set of "
		 "options, and call its format().",
	  .code = "const dates = new Intl.DateTimeFormat('en', options); // once; then "
		  "dates.format(date)",
	  .changes_hot_line = true },
	{ .id = "intl-per-call",
	  .clues = { { .percent = 30, .in = INTL_SETUP } },
	  .why = "A new Intl formatter is built on each call, which costs far more than using one.",
	  .fix = "Create each formatter once, and keep it by locale, time zone and options.",
	  .code = "const format = (formats[zone] ?\?= new Intl.DateTimeFormat('en', { timeZone: "
		  "zone }));",
	  .changes_hot_line = true },
	{ .id = "regexp-per-call",
	  .clues = { { .percent = 35,
		       .self = "builtin#RegExp|native#" V8 "RegExp*::Compile*," V8
			       "JSRegExp::Initialize," V8 "RegExpImpl::EnsureCompiledIrregexp" } },
	  .why = "The time goes to compiling patterns, not to matching them.",
	  .fix = "Build each RegExp once, outside the loop, and keep it. For fixed text, use "
		 "includes() or a Set.",
	  .changes_hot_line = true },
	{ .id = "vm-context-per-call",
	  .clues = { { .percent = 40,
		       .in = "node:vm#createContext|native#node::contextify::*MakeContext" } },
	  .why = "Each vm context builds all of JavaScript's globals anew.",
	  .fix = "Create one context, compile a vm.Script once, and reuse both.",
	  .code = "script.runInContext(context); // in place of vm.runInNewContext(source)",
	  .changes_hot_line = true },
	{ .id = "compile-per-call",
	  .clues = { { .percent = 40,
		       .in = "builtin#Function,eval|node:vm#Script,compileFunction|native#" V8
			     "Compiler::GetFunctionFrom*,node::contextify::ContextifyScript::New",
		       .not_in = MODULES } },
	  .why = "eval, new Function or vm.Script compiles source text on each call.",
	  .fix = "Compile each template, schema or script once, keep the function, and pass it the "
		 "data as arguments." },
	{ .id = "module-resolution",
	  .cause = CAUSE_MODULE_LOAD,
	  .clues = { { .percent = 70, .self = MODULES "helpers#require,resolve" },
		     { .percent = 5,
		       .in = MODULES,
		       .calling = "builtin#JSON.parse|native#node::contextify::*,node::loader::"
				  "ModuleWrap::New,node::binding::DLOpen",
		       .is_limit = true } },
	  .why = "require() keeps looking for a module, and loads none. Node does not remember "
		 "that one is missing.",
	  .fix = "Call require() once, at the top of the module, and keep the result, or that it "
		 "failed.",
	  .changes_hot_line = true },
	{ .id = "process-env",
	  .clues = { { .percent = 40, .self = ENVIRONMENT "," V8 "*Interceptor*" },
		     { .percent = 10, .self = ENVIRONMENT, .not_in = "node:*child_process" } },
	  .why = "Each read of process.env calls into C and searches the whole environment.",
	  .fix = "Read each variable once, at start-up, or copy process.env once.",
	  .code = "const env = { ...process.env };",
	  .changes_hot_line = true },
	{ .id = "system-query",
	  .clues = { { .percent = 40,
		       .in = "node:os#cpus,networkInterfaces,userInfo,freemem,totalmem,loadavg|"
			     "node:internal/process/per_thread#memoryUsage" } },
	  .why = "os.cpus(), os.networkInterfaces(), process.memoryUsage() and their like ask the "
		 "kernel on each call.",
	  .fix = "Call it once, or from a slow timer, and keep the answer.",
	  .changes_hot_line = true },
	{ .id = "hash-per-item",
	  .clues = { { .percent = 10, .in = "node:internal/crypto/hash#Hash,Hmac" },
		     { .percent = 50, .in = "node:internal/crypto/hash" } },
	  .why = "Many small inputs are hashed, and setting up each hash costs more than hashing.",
	  .fix = "Keep the hashes that repeat, hash a whole batch at once, or use crypto.hash() "
		 "(Node 20.12).",
	  .code = "crypto.hash('sha256', text)",
	  .changes_hot_line = true },
	{ .id = "random-per-item",
	  .clues = { { .percent = 50,
		       .in = "node:internal/crypto/random#randomBytes,randomFillSync" } },
	  .why = "Each call for a few random bytes goes into OpenSSL.",
	  .fix = "Use crypto.randomUUID(), which draws in batches, or fill one large buffer and "
		 "take slices of it.",
	  .changes_hot_line = true },
	{ .id = "file-lookups",
	  .cause = CAUSE_SYNC_IO,
	  .clues = { { .percent = 50,
		       .in = "node:fs#*existsSync,*statSync,*accessSync,*realpathSync,*"
			     "readdirSync" } },
	  .why = "Files are looked up or folders listed, one blocking call after another.",
	  .fix = "Do it once and keep the answers, or use fs.promises." },
};

ADVICE_TABLE(setup_advice, rows);
