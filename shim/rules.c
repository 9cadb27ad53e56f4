#include "rules.h"

#include "text.h"

#include <pthread.h>
#include <strings.h>

/* What TCSHIM_RULES asks for: bit i stands for rules[i]. */
static uint64_t turned_off, turned_on;

static int find_rule(const char *name, size_t length) {
    for (int i = 0; i < rule_count; i++)
        if (strlen(rules[i].name) == length && strncasecmp(rules[i].name, name, length) == 0)
            return i;
    return -1;
}

/* Steps to the next item of the list and returns its length, which is 0 at the end. */
static size_t next_item(const char **item, size_t previous_length) {
    *item += previous_length;
    *item += strspn(*item, ", ");
    return strcspn(*item, ", ");
}

static int rule_of_item(const char *item, size_t length) {
    return *item == '-' || *item == '+' ? find_rule(item + 1, length - 1) : -1;
}

static void read_setting(void) {
    const char *item = settings()->rules;
    for (size_t length = 0; (length = next_item(&item, length)) != 0;) {
        const int index = rule_of_item(item, length);
        if (index < 0)
            continue;
        const uint64_t bit = UINT64_C(1) << index;
        turned_off = *item == '-' ? turned_off | bit : turned_off & ~bit;
        turned_on |= bit;
    }
}

void rules_check_setting(void (*warn)(const char *message)) {
    const char *item = settings()->rules;
    for (size_t length = 0; (length = next_item(&item, length)) != 0;) {
        if (rule_of_item(item, length) >= 0)
            continue;
        char message[1024] = "";
        text_append(message, sizeof message,
                    "ignoring %.*s in TCSHIM_RULES: an item is - or + and then one of",
                    length < 80 ? (int)length : 80, item);
        for (int i = 0; i < rule_count; i++)
            text_append(message, sizeof message, "%s %s", i ? "," : "", rules[i].name);
        warn(message);
    }
}

static void read_setting_once(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_setting);
}

static bool within(struct range range, int value) {
    return value >= range.from && (range.below == 0 || value < range.below);
}

static inline bool applies_on_some_gpu(const struct rule *rule, const struct circumstances *now) {
    return within(rule->releases, now->release) && (now->lt || !rule->lt_only) &&
           (rule->kind != RULE_SLOW || now->mode == MODE_FAST) &&
           !(turned_off >> (rule - rules) & 1);
}

static bool applies(const struct rule *rule, const struct circumstances *now) {
    return applies_on_some_gpu(rule, now) &&
           (within(rule->capabilities, now->capability) || turned_on >> (rule - rules) & 1);
}

const struct rule *rule_claiming(const struct problem *problem, const struct circumstances *now) {
    read_setting_once();
    for (const struct rule *rule = rules; rule < rules + rule_count; rule++)
        if (applies(rule, now) && rule->screens(problem) &&
            (!rule->confirms || rule->confirms(problem)))
            return rule;
    return NULL;
}

uint64_t rules_in_play(const struct circumstances *now) {
    read_setting_once();
    uint64_t in_play = 0;
    for (int i = 0; i < rule_count; i++)
        in_play |= (uint64_t)applies_on_some_gpu(&rules[i], now) << i;
    return in_play;
}
