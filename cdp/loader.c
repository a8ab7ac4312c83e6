/* Makes one expression of a script of cdp/scripts/ and those that it requires. */
#include "cdp/fields.h"
#include "cdp/runtime.h"
#include "core/file.h"

EMBED_TEXT(call_sites_js, "cdp/scripts/call_sites.js");
EMBED_TEXT(heartbeat_js, "cdp/scripts/heartbeat.js");
EMBED_TEXT(probe_js, "cdp/scripts/probe.js");
EMBED_TEXT(signal_echo_js, "cdp/scripts/signal_echo.js");
EMBED_TEXT(slow_io_js, "cdp/scripts/slow_io.js");
EMBED_TEXT(source_reader_js, "cdp/scripts/source_reader.js");

/* The first of the wanted scripts is the entry point. */
static const struct {
	unsigned int part_of; /* a set of enum cdp_script */
	const char *name, *source;
} scripts[] = {
	{ SCRIPT_PROBE, "./probe", probe_js },
	{ SCRIPT_HEARTBEAT, "./heartbeat", heartbeat_js },
	{ SCRIPT_HEARTBEAT, "./source_reader", source_reader_js },
	{ SCRIPT_PROBE | SCRIPT_HEARTBEAT, "./call_sites", call_sites_js },
	{ SCRIPT_SIGNAL_ECHO, "./signal_echo", signal_echo_js },
	{ SCRIPT_SLOW_IO, "./slow_io", slow_io_js },
};

/* Compiles the files as modules. Under a node: name, their frames are never the application's. */
#define LOADER                                                                           \
	"((builtin, { settings, sources }) => {"                                         \
	"  const { compileFunction } = builtin('node:vm');"                              \
	"  const [main] = Object.keys(sources), loaded = {};"                            \
	"  const options = { filename: '" OWN_SCRIPT_PREFIX "' + main.slice(2) };"       \
	"  const compile = (source) => {"                                                \
	"    const module = {};"                                                         \
	"    compileFunction(source, ['module', 'require'], options)(module, load);"     \
	"    return module.exports;"                                                     \
	"  };"                                                                           \
	"  const loadOwn = (name) => (loaded[name] ||= compile(sources[name]));"         \
	"  const load = (name) => (name.startsWith('node:') ? builtin : loadOwn)(name);" \
	"  return load(main)(settings);"                                                 \
	"})(process.getBuiltinModule ?? require, %s)\n"                                  \
	"//# sourceURL=" OWN_SCRIPT_PREFIX "loader\n"

cJSON *cdp_script_expression(unsigned int wanted, cJSON *settings)
{
	cJSON *argument = params_with("settings", settings);
	cJSON *sources = cJSON_AddObjectToObject(argument, "sources");

	for (size_t i = 0; i < ARRAY_SIZE(scripts); i++)
		if (wanted & scripts[i].part_of)
			cJSON_AddStringToObject(sources, scripts[i].name, scripts[i].source);

	char *literal = params_print(argument);
	char *expression = must_format(LOADER, literal);
	cJSON *params = cdp_expression(expression, false);

	free(expression);
	free(literal);
	return params;
}
