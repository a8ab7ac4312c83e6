#include "userspace/analysis/service.h"

#include "core/memory.h"
#include "core/text.h"

static bool is_script(const char *word)
{
	static const char *const endings[] = { ".js", ".mjs", ".cjs", ".ts", ".mts", ".cts" };

	for (size_t i = 0; *word != '-' && i < ARRAY_SIZE(endings); i++)
		if (text_equals(strrchr(word, '.'), endings[i]))
			return true;
	return false;
}

char *service_of(const struct process_event *process)
{
	if (process->service && *process->service)
		return must_strdup(process->service);

	char *words = must_strdup(process->title), *rest;
	const char *program = strtok_r(words, " ", &rest), *word = program;

	while (word && !is_script(word))
		word = strtok_r(NULL, " ", &rest);
	if (!word)
		word = program;

	char *name = must_strdup(word && *text_basename(word) ? text_basename(word) : "node");

	free(words);
	return name;
}
