/* The output of `doctor`. */
#include "userspace/report/text/sections.h"
#include "userspace/report/wording/remedies.h"

#define ENGINE_TEXT_COLUMN (TEXT_INDENT + 9)
#define CHECK_TEXT_COLUMN (TEXT_INDENT + 21)

static void put_engines(struct page *page, const struct checkup *checkup)
{
	if (checkup->automatic)
		page_words(page, INK_GOOD, "loopscope works here, with the %s engine.",
			   checkup->automatic);
	else if (checkup_needs(checkup, REMEDY_GVISOR) || checkup_needs(checkup, REMEDY_OLD_KERNEL))
		page_words(page, INK_WARNING,
			   "loopscope works here only through Node's inspector.");
	else
		page_words(page, INK_ALARM, "loopscope cannot watch %s.",
			   checkup->pid ? "this process" : "a process here");
	page_end(page);
	for (enum checked_engine i = 0; i < CHECKED_ENGINE_CNT; i++) {
		const struct engine_check *engine = &checkup->engines[i];

		page_begin_labelled(page, TEXT_INDENT, ENGINE_TEXT_COLUMN, engine->name);
		page_words(page, engine->works ? INK_GOOD : INK_ALARM, "%s",
			   engine->works ? "works" : "will not work");
		if (engine->remark)
			page_words(page, INK_PLAIN, ": %s", engine->remark);
		page_end(page);
	}
}

static void put_checks(struct page *page, const struct checkup *checkup)
{
	text_heading(page, "Checks",
		     checkup->pid ? "(! marks a lack)"
				  : "(! marks a lack; give a pid to check a process too)");
	array_for_each(check, &checkup->checks) {
		page_begin_labelled(page, TEXT_INDENT, CHECK_TEXT_COLUMN, check->label);
		if (check->remedy)
			page_words(page, INK_ALARM, "! ");
		page_words(page, INK_PLAIN, "%s", check->found);
		page_end(page);
	}
}

static void put_remedy(struct page *page, const struct checkup *checkup, enum remedy remedy)
{
	text_paragraph(page, TEXT_INDENT, TEXT_INDENT, INK_STRONG, "%s",
		       remedy_wordings[remedy].purpose);
	for (enum setting setting = 0; setting < SETTING_CNT; setting++) {
		char *command = remedy_command(checkup, remedy, setting);

		if (!command)
			continue;
		page_begin_labelled(page, TEXT_INDENT, ENGINE_TEXT_COLUMN, setting_names[setting]);
		page_unit(page, INK_CODE, "%s", command);
		page_end(page);
		free(command);
	}
}

void text_checkup(FILE *out, const struct text_style *style, const struct checkup *checkup)
{
	struct page page = page_open(out, style);
	size_t shown = 0;

	put_engines(&page, checkup);
	put_checks(&page, checkup);
	for (enum remedy remedy = REMEDY_NONE + 1; remedy < REMEDY_CNT; remedy++) {
		if (!checkup_needs(checkup, remedy))
			continue;
		if (shown++)
			page_end(&page);
		else
			text_heading(
				&page, "Fixes",
				"(APP: the target's container; PID: its pid there; IMAGE: that "
				"of `make image`)");
		put_remedy(&page, checkup, remedy);
	}
}
