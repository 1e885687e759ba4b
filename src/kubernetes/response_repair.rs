//! Mends every answer of the API server before kube parses it. kube parses a list as one text, so a
//! value in one object that serde_json cannot take would otherwise hide all the others.

use std::borrow::Cow;

use axum::http::Response;
use bytes::{Bytes, BytesMut};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use http_body_util::{BodyDataStream, StreamBody};
use hyper::body::{Body, Frame};

use crate::document::repaired;

pub fn repair_response<B>(
    response: Response<B>,
) -> Response<impl Body<Data = Bytes, Error = B::Error>>
where
    B: Body<Data = Bytes> + Unpin,
{
    response.map(|body| {
        let lines = whole_lines(BodyDataStream::new(body));
        StreamBody::new(lines.map_ok(|lines| Frame::data(mend(lines))))
    })
}

fn mend(lines: Bytes) -> Bytes {
    // The API server passes on bytes in `managedFields` that are not UTF-8.
    let text = String::from_utf8_lossy(&lines);
    match (&text, repaired(&text)) {
        (Cow::Borrowed(_), Cow::Borrowed(_)) => lines.clone(),
        (_, changed) => changed.into_owned().into(),
    }
}

/// Regroups chunks so that each ends with a line, as an answer and each event of a watch do. Errors
/// stay as they are, because kube tells a watch that has ended by them.
fn whole_lines<E>(
    chunks: impl Stream<Item = Result<Bytes, E>> + Unpin,
) -> impl Stream<Item = Result<Bytes, E>> {
    let start = (chunks.fuse(), BytesMut::new());
    stream::try_unfold(start, async |(mut chunks, mut pending)| {
        while let Some(chunk) = chunks.try_next().await? {
            let line_end = chunk.iter().rposition(|byte| *byte == b'\n');
            let (head, rest) = chunk.split_at(line_end.map_or(chunk.len(), |index| index + 1));
            pending.extend_from_slice(head);
            if line_end.is_some() {
                return Ok(Some((pending.freeze(), (chunks, rest.into()))));
            }
        }
        Ok((!pending.is_empty()).then(|| (pending.freeze(), (chunks, BytesMut::new()))))
    })
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use http_body_util::BodyExt;

    use super::*;

    #[tokio::test]
    async fn an_answer_is_mended_wherever_its_chunks_end() {
        let sent = b"{\"a\":\"\xc3\xa9\xff\"}\n[1e999]\n[2e999]";
        for size in 1..=sent.len() {
            let frames = sent
                .chunks(size)
                .map(|chunk| Ok::<_, Infallible>(Frame::data(Bytes::from(chunk))));
            let response = repair_response(Response::new(StreamBody::new(stream::iter(frames))));
            let received = response.into_body().collect().await.unwrap().to_bytes();
            assert_eq!(received, "{\"a\":\"é\u{fffd}\"}\n[null]\n[null]");
        }
    }
}
