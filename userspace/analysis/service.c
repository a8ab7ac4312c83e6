#include "userspace/analysis/analysis.h"

#include "core/memory.h"
#include "core/text.h"

char *service_of(const struct process_event *process)
{
	if (process->service && *process->service)
		return must_strdup(process->service);

	char *words = must_strdup(process->title), *rest;
	const char *program = strtok_r(words, " ", &rest), *word = program;

	while (word && !text_names_script(word))
		word = strtok_r(NULL, " ", &rest);
	if (!word)
		word = program;

	char *name = must_strdup(word && *text_basename(word) ? text_basename(word) : "node");

	free(words);
	return name;
}
