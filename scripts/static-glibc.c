/* Linked into the binary by scripts/dist, if glibc is linked statically.
 *
 * A static glibc still loads the modules that /etc/nsswitch.conf names, such as `mdns4_minimal`, and with them the
 * machine's own glibc, which crashes if it is another version. So only the built-in services are used, as with musl.
 */
#include <nss.h>

__attribute__((constructor)) static void use_built_in_services(void) {
  __nss_configure_lookup("hosts", "files dns");
  __nss_configure_lookup("passwd", "files");
}
