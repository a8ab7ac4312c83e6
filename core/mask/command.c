/*
 * Keeps what tells processes apart: the program, the script, and the names of the script's flags.
 * Any argument may be a secret, so one stays only if it is known to be none.
 */
#include <stdio.h>

#include "core/mask/rules.h"
#include "core/text.h"

#define NUMBER_MAX_SZ 5

static const char runtimes[] = " node nodejs ";
static const char runners[] = " npm npx yarn pnpm pnpx tsx ts-node nodemon ";
static const char evaluating_flags[] = " - -e --eval -p --print -pe ";
static const char runtime_flags_with_value[] =
	" -r --require --import --loader --experimental-loader -c --conditions --env-file"
	" --env-file-if-exists --input-type --title --inspect-port --debug-port"
	" --inspect-publish-uid --watch-path --disable-warning --unhandled-rejections ";
static const char verbs[] = " start run run-script exec dev serve server worker build test watch"
			    " preview api web cron migrate production development staging ";
/* The words after these name a process's job. */
static const char naming_words[] = " run run-script exec npx pnpx yarn pnpm --name --role --queue"
				   " --service --mode --env --worker --type ";

struct word_scanner {
	struct mask_slice text;
	struct mask_slice word, before;
	size_t end; /* of the word */
};

static bool next_word(struct word_scanner *command)
{
	size_t start = slice_skip(command->text, command->end, " ");

	command->end = slice_find(command->text, start, " ");
	command->before = command->word;
	command->word = slice_part(command->text, start, command->end);
	return command->word.sz;
}

static bool is_flag(struct mask_slice word)
{
	return slice_at(word, 0) == '-';
}

static bool is_script(struct mask_slice word)
{
	char ending[sizeof("x.mjs")];
	size_t sz = word.sz < sizeof(ending) ? word.sz : sizeof(ending) - 1;

	snprintf(ending, sizeof(ending), "%.*s", (int)sz, word.text + word.sz - sz);
	return text_names_script(ending + (*ending == '-')) && slice_find(word, 0, "=") == word.sz;
}

static struct mask_slice base_name(struct mask_slice path)
{
	const char *slash = memrchr(path.text, '/', path.sz);

	return slice_part(path, slash ? (size_t)(slash - path.text) + 1 : 0, path.sz);
}

static void hide_in_script(struct mask_slice word)
{
	if (!is_script(word) && slice_find(word, 0, "/") == word.sz && looks_like_password(word))
		slice_hide(word);
	else
		hide_in_name(word);
}

/* Node's own flags tell no process from another. Returns whether a script follows them. */
static bool drop_runtime_flags(struct word_scanner *command)
{
	while (next_word(command)) {
		struct mask_slice word = command->word;
		size_t name_sz = slice_find(word, 0, "=");

		if (slice_is_among(slice_part(word, 0, name_sz), evaluating_flags)) {
			size_t code = command->end - word.sz + name_sz + 1;

			if (code < command->text.sz)
				slice_hide(slice_part(command->text, code, command->text.sz));
			return false;
		}
		if (!is_flag(word) && !slice_is_among(command->before, runtime_flags_with_value))
			return true;
		memset(word.fates - 1, BYTE_DROPPED, word.sz + 1);
	}
	return false;
}

/* `name` is the flag or word before it. */
static void hide_value(struct mask_slice name, struct mask_slice value)
{
	bool is_number = value.sz <= NUMBER_MAX_SZ && slice_skip(value, 0, DIGITS) == value.sz;
	bool is_name = slice_is_among(name, naming_words) &&
		       slice_skip(value, 0, LETTERS DIGITS "-_:.") == value.sz;
	bool may_stay = is_number || is_name || is_script(value) || slice_is_among(value, verbs);

	if (!may_stay || (is_flag(name) && name_is_of_secret(name)))
		slice_hide(value);
	else if (is_script(value))
		hide_in_name(value);
	else
		hide_in_data(value);
}

static void hide_in_argument(struct mask_slice before, struct mask_slice word)
{
	/* A short flag may have its value joined to it, as in -psecret. */
	size_t name_sz =
		slice_has_at(word, 0, "--") ? slice_skip(word, 0, LETTERS DIGITS "-_.") : 2;
	bool awaits_secret = is_flag(before) && slice_find(before, 0, "=") == before.sz &&
			     name_is_of_secret(before);

	if (!is_flag(word) || (awaits_secret && !slice_has_at(word, 0, "--"))) {
		hide_value(before, word);
	} else if (name_sz <= word.sz) {
		hide_in_data(slice_part(word, 0, name_sz));
		if (slice_at(word, name_sz) == '=')
			hide_value(slice_part(word, 0, name_sz),
				   slice_part(word, name_sz + 1, word.sz));
		else
			slice_hide(slice_part(word, name_sz, word.sz));
	}
}

/* As in "PM2 v5.3.0: God Daemon (/root/.pm2)" and "next-server (v14.1.0)". */
static void hide_in_title_word(struct mask_slice before, struct mask_slice word)
{
	bool is_version = slice_skip(word, 0, "(v" DIGITS ".:)") == word.sz;
	bool is_label = slice_at(before, before.sz - 1) == ':' && name_is_of_secret(before);
	size_t stem_sz = slice_skip(word, 0, LETTERS "-_([");
	bool is_numbered = is_one_of(slice_at(word, stem_sz - 1), "-_") &&
			   slice_skip(word, stem_sz, DIGITS ")]") == word.sz;

	if (is_label || slice_is_among(before, " password token secret key ") ||
	    (!is_version && !is_numbered && !is_script(word) &&
	     slice_find(word, 0, "/") == word.sz && looks_like_password(word)))
		slice_hide(word);
	else
		hide_in_data(word);
}

void hide_in_command(struct mask_slice text)
{
	struct word_scanner command = { .text = text };

	if (!next_word(&command))
		return;

	struct mask_slice program = base_name(command.word);
	/* What an application has put in process.title is meant to be read. */
	bool is_title = program.sz == command.word.sz && !slice_is_among(program, runners);

	hide_in_name(command.word);
	program.sz = slice_find(program, 0, DIGITS);
	if (slice_is_among(program, runtimes)) {
		if (!drop_runtime_flags(&command))
			return;
		hide_in_script(command.word);
		is_title = false;
	}
	while (next_word(&command)) {
		is_title &= !is_flag(command.word) && !is_script(command.before);
		if (is_title)
			hide_in_title_word(command.before, command.word);
		else
			hide_in_argument(command.before, command.word);
	}
}
