/* The key files that a configuration names. */
#include "control/config/conf.h"
#include "proto/secure/gcm.h"

#include <limits.h>
#include <string.h>

/* A relative path starts at the configuration's folder, so that both can be moved together. */
static bool read_key(struct conf *conf, const config_setting_t *setting, struct shared_key *key)
{
    const char *written = config_setting_get_string(setting), *slash = strrchr(conf->path, '/');
    int folder = slash && *written != '/' ? (int)(slash + 1 - conf->path) : 0;
    char path[PATH_MAX + CONF_PATH_MAX];
    struct failure why;

    snprintf(path, sizeof path, "%.*s%s", folder, conf->path, written);
    return shared_key_read(key, path, &why) || conf_fail(conf, setting, "%s", why.text);
}

static bool load_tenant(struct conf *conf, unsigned index)
{
    struct tenant_config *tenant = &conf->tenants[index];
    const config_setting_t *where = conf_member(conf, "tenants", index, "key_file");

    if (!read_key(conf, where, &tenant->key))
        return false;
    if (shared_key_equal(&tenant->key, &conf->fabric_key))
        return conf_fail(
            conf, where,
            "tenant \"%s\" has the fabric's key, and so could pose as a switch; make it its own with "
            "`trib keygen`",
            tenant->name);
    for (unsigned i = 0; i < index; i++)
        if (shared_key_equal(&tenant->key, &conf->tenants[i].key))
            return conf_fail(
                conf, where,
                "tenants \"%s\" and \"%s\" have the same key; make each its own with `trib keygen`",
                conf->tenants[i].name, tenant->name);
    return !tenant->encrypt || !gcm_obstacle() ||
           conf_fail(conf, conf_member(conf, "tenants", index, "encrypt"),
                     "tenant \"%s\" requires encryption, but %s", tenant->name, gcm_obstacle());
}

bool conf_load_keys(struct conf *conf)
{
    const config_setting_t *fabric = conf_setting(conf, "fabric_key_file");

    if (fabric && !read_key(conf, fabric, &conf->fabric_key))
        return false;
    for (unsigned i = 0; i < conf->tenant_count; i++)
        if (!load_tenant(conf, i))
            return false;
    return true;
}
