//! What Renovate asks of `serve`, and a server that follows only tofu's needs would not answer.

use testkit::{Reply, fetch};

use crate::serve::Served;
use crate::serve_login::{TOKEN, stocked, with_token};

const WIDGET: &str = "/registry/registry.opentofu.org/acme/widget";

fn as_renovate(served: &Served, path: &str, further: &[(&str, &str)]) -> Reply {
    let login = format!("Bearer {TOKEN}");
    served.ask("GET", path, &[&[("user-agent", "Renovate/44.0.0"), ("authorization", &login)], further].concat())
}

#[test]
fn versions_have_their_platforms_and_links_are_absolute() {
    let scene = stocked();
    let served = Served::start(&scene, "b.tar --tokens tokens");
    let (versions, release) = (format!("{WIDGET}/versions"), format!("{WIDGET}/1.0.0/download/linux/arm64"));
    assert_eq!(
        as_renovate(&served, &versions, &[]).json()["versions"].to_string(),
        r#"[{"platforms":[{"arch":"amd64","os":"linux"},{"arch":"arm64","os":"linux"}],"version":"1.0.0"}]"#
    );
    assert_eq!(with_token(&served, &versions, TOKEN).json()["versions"].to_string(), r#"[{"version":"1.0.0"}]"#);

    let reply = as_renovate(&served, &release, &[]);
    assert_eq!(reply.header("cache-control"), Some("no-store"));
    let reply = reply.json();
    let follow = |field: &str| fetch("GET", reply[field].as_str().unwrap(), &[], &[]).unwrap();
    assert_eq!(testkit::digest(&follow("download_url").body), format!("sha256:{}", reply["shasum"].as_str().unwrap()));
    assert!(follow("shasums_url").text().contains(reply["shasum"].as_str().unwrap()));

    let proxied = [("x-forwarded-host", "mirror.example.com, inner"), ("x-forwarded-prefix", "/tofu")];
    let link = as_renovate(&served, &release, &proxied).json()["shasums_url"].as_str().unwrap().to_owned();
    assert!(link.starts_with(&format!("https://mirror.example.com/tofu{WIDGET}/1.0.0/download/linux/SHA256SUMS?")));
}

#[test]
fn each_origin_registry_has_its_own_discovery() {
    let scene = stocked();
    let served = Served::start(&scene, "b.tar --tokens tokens");
    let base = "/registry/registry.terraform.io";
    let services = as_renovate(&served, &format!("{base}/.well-known/terraform.json"), &[]).json();
    for (service, name) in [("providers.v1", "acme/widget"), ("modules.v1", "acme/net/aws")] {
        let path = services[service].as_str().unwrap();
        assert!(path.contains("registry.terraform.io"));
        assert!(as_renovate(&served, &format!("{base}/{path}{name}/versions"), &[]).text().contains("1.0.0"));
    }
    assert_eq!(served.get(&format!("{base}/.well-known/terraform.json")).status, 401);
}
