#include "scene.h"

berth_status converse_in_coroutines(berth_handle *listener, uint16_t host_port, berth_tls *client,
                                    berth_tls *server, const char *host);

static berth_status converse(const struct scene *scene, const char *host)
{
    return converse_in_coroutines(scene->listener, scene->address.port, scene->client,
                                  scene->server, host);
}

TEST_WITH_SCENE(coroutines, wrap_owned_sockets_and_close_each_once)
{
    CHECK_OK(converse(scene, "localhost"));
    CHECK_STATUS(converse(scene, "other.test"), BERTH_CERTIFICATE_WRONG_NAME);
}
