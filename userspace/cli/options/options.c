#include "userspace/cli/options/options.h"

#include <ctype.h>
#include <errno.h>
#include <unistd.h>

#include "core/memory.h"
#include "core/text.h"
#include "core/typed/quantity.h"
#include "userspace/recording/time_text.h"

/* A long option's `val` is moved to a range of its group's own. */
#define GROUP_RANGE 1024

struct merged_options {
	ARRAY_OF(struct option_use) uses;
	ARRAY_OF(struct option) options;
	ARRAY_OF(char) letters;
	int by_letter[OPTION_LONG_ONLY];
};

int take_switch(void *settings, int option, const char *value, struct diag *d)
{
	(void)option, (void)value, (void)d;
	*(bool *)settings = true;
	return 0;
}

static const struct option_group help_option = {
	(const struct option[]){ { "help", no_argument, NULL, 'h' }, { 0 } },
	"  -h, --help              print this help\n",
	take_switch,
};

static void merge(struct merged_options *merged, struct option_use use)
{
	*array_push(&merged->uses) = use;

	int base = (int)merged->uses.cnt * GROUP_RANGE;

	for (const struct option *option = use.group->options; option->name; option++) {
		*array_push(&merged->options) =
			(struct option){ option->name, option->has_arg, NULL, base + option->val };
		if (option->val >= OPTION_LONG_ONLY)
			continue;
		merged->by_letter[option->val] = base + option->val;
		*array_push(&merged->letters) = (char)option->val;
		if (option->has_arg)
			*array_push(&merged->letters) = ':';
	}
}

static int refuse(int result, char *const *argv, struct diag *d)
{
	const char *word = argv[optind - 1];
	const char *fault = result == ':'	    ? "needs a value"
			    : optopt >= GROUP_RANGE ? "takes no value"
						    : "is not an option";
	char letter[] = { '-', (char)optopt, '\0' };

	if (optopt && optopt < OPTION_LONG_ONLY)
		word = letter;
	return diag_fail(d, -EINVAL, "%.*s %s; --help lists the options",
			 (int)MIN(strcspn(word, "="), 60), word, fault);
}

/* `-d 5 min` would otherwise be five seconds, and a pid or a folder that does not exist. */
static int refuse_split_value(const char *value, const char *next, struct diag *d)
{
	if (!value || !next || !isdigit((unsigned char)value[*value == '-']) ||
	    !(quantity_is_unit(next) || moment_may_go_on_with(next)) || !access(next, F_OK))
		return 0;
	return diag_fail(d, -EINVAL,
			 "'%.60s' stands apart from '%.60s'; put the whole value in quotes, as in "
			 "'%.60s %.60s'",
			 next, value, value, next);
}

/* `--markdown --json` would otherwise write a file called --json. */
static int refuse_option_as_value(const char *value, char *const *argv, struct diag *d)
{
	if (!value || value != argv[optind - 1] || strncmp(value, "--", 2) != 0)
		return 0;
	return diag_fail(d, -EINVAL,
			 "%.60s needs a value, but is followed by %.60s; put one between them",
			 argv[optind - 2], value);
}

static int take(const struct option_use *use, int option, bool by_letter, char *const *argv,
		const char *next, struct diag *d)
{
	/* getopt takes the = of -t=100 for a part of the value. */
	bool has_sign = by_letter && optarg && *optarg == '=' && optarg != argv[optind - 1];
	const char *value = has_sign ? optarg + 1 : optarg;

	return refuse_option_as_value(value, argv, d) ?: refuse_split_value(value, next, d)
		       ?: use->group->take(use->settings, option, value, d);
}

int options_parse(int argc, char **argv, const char *usage, const struct option_use *uses,
		  size_t cnt, struct diag *d)
{
	struct merged_options merged = { 0 };
	bool help = false;
	int found, err = 0;

	*array_push(&merged.letters) = ':';
	for (size_t i = 0; i < cnt; i++)
		if (uses[i].group)
			merge(&merged, uses[i]);
	merge(&merged, (struct option_use){ &help_option, &help });
	*array_push(&merged.letters) = '\0';
	*array_push(&merged.options) = (struct option){ 0 };

	while (!err && (found = getopt_long(argc, argv, merged.letters.items, merged.options.items,
					    NULL)) != -1) {
		int option = found < OPTION_LONG_ONLY ? merged.by_letter[found] : found;
		const struct option_use *use =
			option ? &merged.uses.items[option / GROUP_RANGE - 1] : NULL;

		err = use ? take(use, option % GROUP_RANGE, found < OPTION_LONG_ONLY, argv,
				 optind < argc ? argv[optind] : NULL, d)
			  : refuse(found, argv, d);
	}
	if (!err && help) {
		puts(usage);
		array_for_each(use, &merged.uses)
			fputs(use->group->help, stdout);
		err = OPTIONS_ANSWERED;
	}
	array_free(&merged.uses);
	array_free(&merged.options);
	array_free(&merged.letters);
	return err;
}
