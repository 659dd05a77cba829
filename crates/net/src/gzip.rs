//! Undoes `Content-Encoding: gzip`, as Go's client does. Object stores send it whether or not it was asked for.

use std::io::Write;

use bytes::{Buf, Bytes};
use flate2::write::MultiGzDecoder;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use reqwest::header::{CONTENT_ENCODING, HeaderMap};
use url::Url;

use crate::{Cause, Error};

type Pieces = BoxStream<'static, Result<Bytes, Error>>;

pub(crate) fn is_encoded(headers: &HeaderMap) -> bool {
    headers.get(CONTENT_ENCODING).is_some_and(|coding| coding.as_bytes().eq_ignore_ascii_case(b"gzip"))
}

/// Each piece of the result is small, however much a piece of `encoded` expands.
pub(crate) fn decode(url: &Url, encoded: Pieces) -> Pieces {
    let invalid = Error::new(url, Cause::Refused("the response is not the gzip data that it claims to be".to_owned()));
    let start = Some((encoded, Bytes::new(), MultiGzDecoder::new(Vec::new()), invalid));
    let step = |state: Option<(Pieces, Bytes, MultiGzDecoder<Vec<u8>>, Error)>| async move {
        let Some((mut encoded, mut rest, mut decoder, invalid)) = state else { return Ok(None) };
        while rest.is_empty() {
            let Some(piece) = encoded.try_next().await? else {
                return Ok(Some((Bytes::from(decoder.finish().map_err(|_| invalid)?), None)));
            };
            rest = piece;
        }
        let Ok(count @ 1..) = decoder.write(&rest) else { return Err(invalid) };
        rest.advance(count);
        Ok(Some((std::mem::take(decoder.get_mut()).into(), Some((encoded, rest, decoder, invalid)))))
    };
    stream::try_unfold(start, step).try_filter(|piece| std::future::ready(!piece.is_empty())).boxed()
}
