//! Passes on an origin's reply for what is `direct`, where `exec` stands in for the rest of that registry.

use axum::Json;
use axum::response::{IntoResponse, Response};
use mirror::Relayed;
use model::Address;

use crate::failure::{Failure, NO_SUCH_NAME};
use crate::served::Served;

/// `None` if the address is to be served from the store. `rest` is the request's path below the address.
pub(crate) async fn respond(served: &Served, address: &Address, rest: &[&str]) -> Result<Option<Response>, Failure> {
    let Some(reply) = served.catalog.relay(address, rest).await else { return Ok(None) };
    let Relayed { location, body } = reply?.ok_or(NO_SUCH_NAME)?;
    Ok(Some((location.map(|location| [("x-terraform-get", location)]), Json(body)).into_response()))
}
