/* The output of `doctor --json`. */
#include "userspace/report/json/values.h"
#include "userspace/report/json/writer.h"
#include "userspace/report/wording/remedies.h"

static cJSON *engine_value(const struct engine_check *engine)
{
	cJSON *object = json_object();

	json_add(object, "name", json_text(engine->name));
	json_add(object, "works", cJSON_CreateBool(engine->works));
	json_add(object, "remark", json_text(engine->remark));
	json_add(object, "fix", json_text(remedy_wordings[engine->remedy].name));
	return object;
}

static cJSON *check_value(const struct check *check)
{
	cJSON *object = json_object();

	json_add(object, "name", json_text(check->key));
	json_add(object, "ok", cJSON_CreateBool(check->remedy == REMEDY_NONE));
	json_add(object, "found", json_text(check->found));
	json_add(object, "fix", json_text(remedy_wordings[check->remedy].name));
	return object;
}

static cJSON *fix_value(const struct checkup *checkup, enum remedy remedy)
{
	cJSON *object = json_object();

	json_add(object, "name", json_text(remedy_wordings[remedy].name));
	json_add(object, "purpose", json_text(remedy_wordings[remedy].purpose));
	for (enum setting setting = 0; setting < SETTING_CNT; setting++)
		json_add(object, setting_names[setting],
			 json_own_text(remedy_command(checkup, remedy, setting)));
	return object;
}

void json_checkup(FILE *out, const struct checkup *checkup)
{
	struct json_writer writer = json_begin(out, false);

	json_member(&writer, "schema", json_count(JSON_SCHEMA));
	json_member(&writer, "pid", json_count_if(checkup->pid, (uint64_t)checkup->pid));
	json_member(&writer, "auto", json_text(checkup->automatic));
	json_begin_list(&writer, "engines");
	for (enum checked_engine i = 0; i < CHECKED_ENGINE_CNT; i++)
		json_item(&writer, engine_value(&checkup->engines[i]));
	json_end_list(&writer);
	json_put_list(&writer, "checks", check, &checkup->checks, check_value(check));
	json_begin_list(&writer, "fixes");
	for (enum remedy remedy = REMEDY_NONE + 1; remedy < REMEDY_CNT; remedy++)
		if (checkup_needs(checkup, remedy))
			json_item(&writer, fix_value(checkup, remedy));
	json_end_list(&writer);
	json_end(&writer);
}
