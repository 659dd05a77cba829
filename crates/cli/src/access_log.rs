//! The lines of the access log of `serve`.

use serde_json::json;
use serve::Access;

use crate::printable;

pub(crate) fn line(access: &Access, as_json: bool) -> String {
    let Access { client, method, path, status, size, token, .. } = access;
    let (time, milliseconds) = (humantime::format_rfc3339_millis(access.time).to_string(), access.duration.as_millis());
    if as_json {
        let entry = json!({
            "time": time, "client": client, "method": method, "path": path,
            "status": status, "size": size, "duration_ms": milliseconds, "token": token,
        });
        return entry.to_string();
    }
    let [client, size, token] =
        [client.map(|it| it.to_string()), size.map(|it| it.to_string()), token.map(|it| it.to_string())]
            .map(|field| field.unwrap_or_else(|| "-".to_owned()));
    printable::line(&format!("{time} {client} {method} {path} {status} {size} {milliseconds}ms token={token}"))
}
