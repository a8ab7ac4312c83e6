#include "core/diag.h"

#include <stdarg.h>
#include <stdio.h>

int diag_fail(struct diag *d, int err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(d->message, sizeof(d->message), format, args);
	va_end(args);
	return err;
}

void warner_pass(const struct warner *warner, struct warning warning)
{
	if (warner->warn)
		warner->warn(warner->context, warning);
}

void warner_say(const struct warner *warner, enum warning_code code, const char *format, ...)
{
	struct diag warning;
	va_list args;

	va_start(args, format);
	vsnprintf(warning.message, sizeof(warning.message), format, args);
	va_end(args);
	warner_pass(warner, (struct warning){ code, warning.message });
}

void warning_list_add(warning_list *list, struct warning warning)
{
	*array_push(list) = (struct warning){ warning.code, must_strdup(warning.text) };
}

void warning_list_free(warning_list *list)
{
	array_for_each(warning, list)
		free((char *)warning->text);
	array_free(list);
}
