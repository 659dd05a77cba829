//! Module sources that are expressions. Real tofu is the judge of which module each one means.

use crate::modules::requires;
use crate::scene::Scene;

const DEFINITIONS: &str = r#"
locals {
  names    = ["b", "a", "b"]
  teams    = { net = { tier = 1 }, db = { tier = 2 }, db = { tier = 3 } }
  indented = <<-END
    a
      %{ for name in local.names ~}
      ${name}
      %{ endfor ~}

        b ${~ "c" }
    END
}
variable "pin" {
  type    = string
  default = 1.10
}
variable "size" {
  type    = number
  default = "02"
}
variable "zones" {
  type    = set(string)
  default = ["b", "a", "b"]
}
variable "pins" {
  type    = map(string)
  default = { a = 1 }
}
variable "mixed" {
  type    = list(any)
  default = [1, "a"]
}
variable "service" {
  type    = object({ name = string, ref = optional(string, "main"), tags = optional(list(string)) })
  default = { name = "a", dropped = true }
}
variable "empty" {
  type    = list(string)
  default = []
}
variable "absent" {
  type    = string
  default = null
}
"#;

const JSON_DEFINITIONS: &str = r#"{
  "locals": {"joined": "${join(\"-\", local.names)}", "lines": "${split(\"\\n\", \"a\\nb\")}"},
  "variable": {"raw": {"type": "list(string)", "default": ["${a}", 1]}}
}"#;

/// tofumirror must compute each of these.
const COMPUTED: &str = r#"
    [1 + 2 * 3 - 8 / 4 % 3, 7 / 2, -7 % 3, "4" + 1, 1.10, 1e3, 0.1 < 0.2, 1 == "1", "1" ? "a" : "b"]
    [true ? 1 : "a", false ? [] : [1, "a"], true ? { a = 1 } : { a = "b" }, true ? { a = 1, b = "c" } : {}, true ? 1 : null]
    [local.names == ["b", "a", "b"], local.teams != {}, var.zones == [], var.absent == null]
    [local.teams.db.tier, local.teams["net"]["tier"], local.names.1, local.names["1.0"], values(local.teams)[*].tier]
    [[for index, name in local.names : "${index}${name}" if name != "a"], { for name in local.names : name => 1... }]
    [[for key, zone in var.zones : key], var.zones[*], tolist(var.zones), length(var.zones), contains(var.zones, "a")]
    [var.pin, var.size, var.pins, var.mixed, var.service, var.raw, local.joined, local.lines]
    ["a \n ${~ "b" ~} \n c", "%{ if true ~} a %{~ else }b%{ endif }", "$${a} %%{b}", { "a ${~ "b"}" = 1, null = 2 }]
    [false ? keys(local.teams.web) : [1], true ? { a = "b" } : yamldecode("{}")]
    local.indented
    [upper("é"), lower("AΣ"), trim("-a-", "-"), trimprefix("ab", "a"), trimsuffix("ab", "b"), chomp("a\r\n"), core::lower("A")]
    [substr("abcdé", -2, -1), substr("abc", 1, 9), substr("abc", 1, 0), length("éa"), indent(2, "a\nb"), split(",", "")]
    [format("%s-%d-%v-%q%%", true, "01", 1.5, "<"), jsonencode({ b = "&", a = [null] }), jsondecode("[1.50, {\"a\": 1}]")]
    [replace("a.b", ".", "-"), replace("ab", "", "-"), replace("a12", "/([a-z])([0-9]+)/", "$2$1x"), replace("ab", "/b*/", "-")]
    [regex("(a)(x)?", "ab"), regex("(?P<x>a)", "a"), regexall("[ab]", "ab"), basename("a/b/"), dirname("/../a/b"), dirname("a")]
    [lookup(var.pins, "a", "b"), lookup(var.pins, "b", "2"), lookup({ a = "b" }, "c", 1), merge(var.pins, null, { b = 2 }), keys(local.teams)]
    [coalesce(var.absent, "", 1), concat([1], ["a"]), element(local.names, 4), slice(local.names, 1, 2), reverse([1, "a"])]
    [flatten([[1], var.zones]), compact(["", null, 1]), distinct([1, 1, 2]), distinct([1, "1"]), sort([10, 9]), contains([1], "1")]
    [tolist([1, "a"]), tomap({ a = true, b = "c" }), toset(["b", 1]), tonumber("1.50"), tobool("true"), join("-", var.zones)]
    [try(local.teams.web, "a"), try([local.teams.web, "a"][1], "b"), can([local.names[3]]), can(regex("a", "b")), can(var.zones[0])]
    [try({ for name in local.names : name => 1 }, "a"), try(local.names[*].a, "a"), can(1 ? 1 : 2), false ? local.names[3] : 1]
    [range(3), range(2, -1), range(0, 1, 0.5), range(0), max(1, "3"), min(2, 1.5), abs(-2), one([]), one(["a"])]
    [zipmap(["a", "b"], [1, "c"]), coalescelist([], ["a"]), alltrue([]), anytrue([false, "true"]), urlencode("a/b c*~")]
    [coalesce("", "a", uuid()), trimspace(file("data.txt")), fileexists("${path.module}/absent"), terraform.workspace, path.root]
    [yamldecode(file("data.yaml")), templatefile("data.txt", {})]
    yamlencode({ a = [1, { b = "c", d = [[], ["e"]] }], f = {}, g = { h = null, i = [true] } })
    [yamlencode("a"), yamlencode(1), yamlencode([]), yamlencode(null), yamlencode(var.zones)]"#;

/// These depend on types, on Unicode or on precision. tofumirror may give up on them, but must not get them wrong.
const DIFFICULT: &str = r#"
    var.empty == []
    split(",", "a") == ["a"]
    (true ? ["a"] : []) == ["a"]
    [var.absent] == [null]
    false ? var.absent : 1
    false ? var.empty : [1]
    true ? ["b", "a"] : var.zones
    try(true ? "a" : [], "b")
    try(true ? var.absent : [], "a")
    try(merge(var.absent, {}), "a")
    try(lookup(var.pins, "a", []), "b")
    try(var.empty[*].a, "b")
    can(tolist([var.mixed, "a"]))
    try(false && local.teams.web, "a")
    lookup(var.pins, "b", 2)
    lookup(tomap({ a = 1 }), "b", "02")
    concat(tolist([1]), var.empty)
    coalesce(var.absent, 1)
    toset([10, 9])
    0.1 + 0.2
    1 / 3 * 3
    9007199254740993 + 0
    0 * -1
    format("%v", 10000000)
    jsondecode("0.10000000000000000001")
    upper("ß")
    length("e\u0301")
    "e\u0301" == "é"
    substr("abc", -2, 0)
    substr("abc", -5, 3)
    regexall("(?i)É", "é")
    regexall("\\<a", "<a")
    regexall("\\s", "\u000b")
    yamldecode("a: 010")
    yamldecode("[08, 0o17, 0x1F, 0b11, 1_000, +1, 1e3, .5, 1:30]")
    yamldecode("[y, N, yes, Off, ~, Null, tRue, nO]")
    yamldecode("[2024-01-02, 2024-01-02T03:04:05Z]")
    yamldecode("{1.10: a, yes: b, 010: c}")
    yamldecode("a: !!str 1\nb: !!binary YQ==")
    yamldecode("a: 1\na: 2")
    yamlencode("a\nb")
    yamlencode({ a = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen" })
    try(file("absent"), path.module)
    can(file("main.tf"))"#;

#[test]
fn a_computed_source_is_the_module_that_tofu_installs() {
    let computed: Vec<_> = COMPUTED.trim().lines().collect();
    let expressions: Vec<_> = computed.iter().copied().chain(DIFFICULT.trim().lines()).map(str::trim).collect();
    // The folder's name is the value in JSON, which shows its type too.
    let source =
        |(number, expression)| format!(r#""./m/{number}/${{replace(jsonencode({expression}), "/[\\\\/]/", "_")}}""#);
    let sources: Vec<_> = expressions.iter().enumerate().map(source).collect();
    let scene = Scene::with(&[]);
    scene.sandbox.write("definitions.tf", DEFINITIONS);
    scene.sandbox.write("data.txt", "text\n");
    scene.sandbox.write("data.yaml", "a: &a {b: 1.10, c: '1.10', d: v1.2.0}\ne:\n  <<: *a\n  f: [1.2.0, true]\n");
    scene.sandbox.write("definitions.tf.json", JSON_DEFINITIONS);
    scene.sandbox.write("main.tf", format!("output \"sources\" {{\n  value = [{}]\n}}\n", sources.join(",\n")));
    scene.sandbox.tofu("apply -auto-approve").success();
    let folders = scene.sandbox.tofu("output -json sources").success().json();

    let mut calls = Vec::new();
    for (number, source) in sources.iter().enumerate() {
        let folder = folders[number].as_str().unwrap();
        scene.sandbox.write(&format!("{folder}/main.tf"), requires(&format!("acme/case{number}"), "1.0.0"));
        calls.push(format!("module \"case{number}\" {{\n  source = {source}\n}}\n"));
    }
    scene.sandbox.write("main.tf", calls.concat());
    let installed = scene.sandbox.tofu("get -no-color").success();

    // Any other value names a folder that does not exist, which fails the root.
    let resolved = scene.run("check . --set . --exclude /m --json").lacks("no such folder").column("address");
    for (number, expression) in expressions.iter().enumerate() {
        let folder = folders[number].as_str().unwrap().trim_start_matches("./");
        assert!(installed.stdout.contains(&format!("- case{number} in {folder}\n")), "tofu did not install {folder}");
        let is_resolved = resolved.iter().any(|address| address.ends_with(&format!("/case{number}")));
        assert!(is_resolved || number >= computed.len(), "{expression} must be {folder}");
    }
}
