use proptest::prelude::*;

use super::*;
use crate::Value;
use crate::load::parse_data;

const URL: &str = "https://me:secret@docs.example/v2/api.json?key=1";

const PETS: &str = "
openapi: 3.1.0
servers: [{url: 'https://{region}.pets.example/v1/', variables: {region: {default: eu}}}]
security: [{key: []}]
paths:
  /pets/{id}:
    parameters: [{$ref: '#/components/parameters/Id'}, {name: q, in: query, required: true}]
    put:
      operationId: putPet
      parameters:
        - {name: q, in: query}
        - {name: Idempotency-Key, in: header, required: true}
        - {name: X-Tags, in: header}
        - {name: session, in: cookie}
      requestBody:
        required: true
        content: {application/xml: {}, application/json: {schema: {$ref: '#/components/schemas/Pet'}}}
      responses: {200: {content: {application/xml: {}, application/hal+json: {}}}}
  /notes:
    post:
      operationId: addNote
      servers: [{url: /other}]
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: {properties: {body: {}, tags: {}}}
            encoding: {tags: {explode: false}}
components:
  parameters: {Id: {name: id, in: path, required: true}}
  securitySchemes: {key: {type: apiKey, in: query, name: api_key}}
  schemas:
    Pet:
      allOf: [{$ref: '#/components/schemas/Pet'}, {properties: {name: {}, born: {readOnly: true}}, required: [name, born]}]
      properties: {id: {}, owner: {}}
";

const SWAGGER: &str = "
swagger: 2.0
basePath: /v2
schemes: [http, https]
produces: [application/xml, application/json]
paths:
  /pets/{ids}:
    post:
      operationId: form
      parameters:
        - {name: ids, in: path, type: array, collectionFormat: pipes}
        - {name: a, in: query, type: array}
        - {name: b, in: query, type: array, collectionFormat: multi}
        - {name: c, in: query, type: array, collectionFormat: tsv}
        - {name: tags, in: formData, type: array, required: true}
    put: {operationId: whole, parameters: [{name: pet, in: body, required: true}]}
    patch: {operationId: upload, parameters: [{name: photo, in: formData, type: file}]}
";

fn data(yaml: &str) -> Value {
    parse_data("", yaml).unwrap()
}

fn request(document: &str, id: &str, parameters: &str) -> Result<Value, String> {
    let operation =
        Document::read(URL, document).and_then(|read| read.operation(id)).map_err(|found| found.to_string())?;
    let stored: Operation = serde_json::from_str(&serde_json::to_string(&operation).unwrap()).unwrap();
    stored.request(&data(parameters)).map(Value::from).map_err(|problem| problem.detail().to_owned())
}

/// What follows `/x/` in the URL, for one parameter named `color`.
fn styled(declared: &str, value: &str) -> Result<String, String> {
    let path = if declared.contains("path") { "/x/{color}" } else { "/x/" };
    let get = format!("{{operationId: o, parameters: [{{name: color, {declared}}}]}}");
    let made =
        request(&format!("{{openapi: 3.0.4, paths: {{'{path}': {{get: {get}}}}}}}"), "o", &format!("color: {value}"))?;
    Ok(made.get("uri").unwrap().to_plain_text().replace("https://docs.example/x/", ""))
}

#[test]
fn each_style_is_written_as_the_standard_has_it() {
    let values = ["a b", "[a, 'b,c']", "{R: 1, G: 2}"];
    let table = [
        ("in: path", ["a%20b", "a,b%2Cc", "R,1,G,2"]),
        ("in: path, explode: true", ["a%20b", "a,b%2Cc", "R=1,G=2"]),
        ("in: path, style: label", [".a%20b", ".a,b%2Cc", ".R,1,G,2"]),
        ("in: path, style: label, explode: true", [".a%20b", ".a.b%2Cc", ".R=1.G=2"]),
        ("in: path, style: matrix", [";color=a%20b", ";color=a,b%2Cc", ";color=R,1,G,2"]),
        ("in: path, style: matrix, explode: true", [";color=a%20b", ";color=a;color=b%2Cc", ";R=1;G=2"]),
        ("in: query", ["?color=a%20b", "?color=a&color=b%2Cc", "?R=1&G=2"]),
        ("in: query, explode: false", ["?color=a%20b", "?color=a,b%2Cc", "?color=R,1,G,2"]),
        ("in: query, style: spaceDelimited", ["?color=a%20b", "?color=a%20b%2Cc", "?color=R%201%20G%202"]),
        ("in: query, style: pipeDelimited", ["?color=a%20b", "?color=a%7Cb%2Cc", "?color=R%7C1%7CG%7C2"]),
        ("in: query, style: deepObject", ["?color=a%20b", "?color=a&color=b%2Cc", "?color%5BR%5D=1&color%5BG%5D=2"]),
    ];
    for (declared, expected) in table {
        assert_eq!(values.map(|value| styled(declared, value).unwrap()), expected, "{declared}");
    }
    assert_eq!(styled("in: query, content: {application/json: {}}", "[a]").unwrap(), "?color=%5B%22a%22%5D");
    assert_eq!(styled("in: query", "null").unwrap(), "");
}

#[test]
fn a_value_stays_within_its_parameter() {
    assert_eq!(styled("in: path", "'../a?b#c'").unwrap(), "..%2Fa%3Fb%23c");
    assert_eq!(styled("in: query, allowReserved: true", "'a/b&c=d#e'").unwrap(), "?color=a/b%26c%3Dd%23e");
    let refused = [
        ("in: path", "'..'", "`.` or `..`"),
        ("in: path, style: label", "'.'", "`.` or `..`"),
        ("in: path", "''", "is empty"),
        ("in: path", "null", "`o` needs `color`"),
        ("in: query", "[[1]]", "in the parameter `color`"),
    ];
    for (declared, value, cause) in refused {
        let refusal = styled(declared, value).unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn a_body_is_given_whole_or_member_by_member() {
    let expected = "
method: put
uri: https://eu.pets.example/v1/pets/7?api_key=k
body: {owner: null, name: Rex}
headers: {accept: application/hal+json, content-type: application/json, x-tags: 'a b,c', cookie: session=x%3By}";
    for body in ["name: Rex, owner: null", "body: {owner: null, name: Rex}"] {
        let parameters = format!("{{id: 7, api_key: k, X-Tags: [a b, c], session: x;y, {body}}}");
        assert_eq!(request(PETS, "putPet", &parameters).unwrap(), data(expected));
    }
    let refusal = |parameters| request(PETS, "putPet", parameters).unwrap_err();
    assert_eq!(refusal("{}"), "`putPet` needs `id` and `name`");
    assert_eq!(refusal("{id: 1, body: {}, name: a}"), "`body` is the whole body, and `name` is part of it");
    assert_eq!(refusal("{id: 1, nme: a}"), "`putPet` has no parameter `nme`; did you mean `name`?");

    for parameters in ["{body: hi, tags: [a, b]}", "{requestBody: {body: hi, tags: [a, b]}}"] {
        let note = request(PETS, "addNote", parameters).unwrap();
        assert_eq!(note.get("body"), Some(&data("{body: hi, tags: 'a,b'}")));
        assert_eq!(note.get("uri"), Some(&"https://docs.example/other/notes".into()));
    }
    assert_eq!(request(PETS, "addNote", "{}").unwrap().get("body"), None);
}

#[test]
fn swagger_has_its_own_words_for_the_same() {
    let expected = "
method: post
uri: https://docs.example/v2/pets/1%7C2?a=1,2&b=1&b=2&c=1%092
body: {tags: '1,2'}
headers: {accept: application/json, content-type: application/x-www-form-urlencoded}";
    assert_eq!(request(SWAGGER, "form", "{ids: &l [1, 2], a: *l, b: *l, c: *l, tags: *l}").unwrap(), data(expected));
    assert_eq!(request(SWAGGER, "whole", "{ids: 1, pet: [1]}").unwrap().get("body"), Some(&data("[1]")));
    assert_eq!(request(SWAGGER, "whole", "{ids: 1}").unwrap_err(), "`whole` needs `pet`");
    assert!(
        request(SWAGGER, "upload", "{ids: 1, photo: {base64: AA==}}").unwrap().to_json().contains("multipart/form")
    );
}

#[test]
fn what_cannot_be_called_is_explained() {
    let table = [
        ("putPet", "putPets", "did you mean `putPets`?"),
        ("addNote", "putPet", "both `put /pets/{id}` and `post /notes`"),
        ("3.1.0", "4.0.0", "neither OpenAPI 3 nor Swagger 2"),
        ("'#/components/parameters/Id'", "other.yaml#/Id", "`other.yaml#/Id` is in another file"),
        ("{Id: {", "{Ids: {", "refers to nothing"),
        ("{name: id, in: path,", "{$ref: '#/components/parameters/Id',", "go round in a circle"),
        ("default: eu", "enum: [eu]", "`region` has no default"),
        ("https://{region}", "ftp://{region}", "is not HTTP"),
        ("/pets/{id}:", "'@other.example/{id}':", "is no path"),
    ];
    for (old, new, cause) in table {
        let refusal = request(&PETS.replace(old, new), "putPet", "{}").unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }
    let from_a_file = Document::read("api.yaml", SWAGGER).unwrap().operation("form").unwrap_err();
    assert!(from_a_file.message.contains("names no host"), "{from_a_file}");
}

/// `value`, with its node number `*at` replaced.
fn replaced(value: &Value, at: &mut isize, new: &Value) -> Value {
    *at -= 1;
    match value {
        _ if *at == -1 => new.clone(),
        Value::Array(items) => items.iter().map(|item| replaced(item, at, new)).collect(),
        Value::Object(members) => {
            Value::object(members.iter().map(|(name, member)| (name.clone(), replaced(member, at, new))))
        }
        _ => value.clone(),
    }
}

fn odd_value() -> impl Strategy<Value = Value> {
    let written = ["null", "[]", "[[1], {}]", "true", "{$ref: '#/paths'}", "{$ref: '#/'}", "path", "body", "matrix"];
    let text = "[/.{}@:#?%é\\\\a2 ]{0,8}".prop_map(Value::from);
    prop_oneof![prop::sample::select(written.to_vec()).prop_map(data), text]
}

proptest! {
    #![proptest_config(crate::load::tests::seeded())]

    #[test]
    fn no_document_panics_and_no_value_leaves_the_server(
        sample in prop::sample::select(vec![PETS, SWAGGER]),
        edits in prop::collection::vec((1..90_isize, odd_value()), 0..4),
        cut in 0..8000_usize,
        value in odd_value(),
    ) {
        let edited = edits.iter().fold(data(sample), |root, (at, new)| replaced(&root, &mut at.clone(), new));
        for source in [&edited.to_json(), &sample[..cut.min(sample.len())]] {
            let Ok(document) = Document::read(URL, source) else { continue };
            for operation in ["putPet", "addNote", "form", "whole", "upload"].iter().flat_map(|id| document.operation(id)) {
                let whole = operation.body.iter().map(|body| &body.name);
                let names = operation.parameters.iter().map(|parameter| &parameter.name).chain(whole);
                let Ok(made) = operation.request(&Value::object(names.map(|name| (name.clone(), value.clone())))) else {
                    continue;
                };
                let url = url::Url::parse(made.get("uri").unwrap().as_str().unwrap()).unwrap();
                prop_assert_eq!(url.origin().ascii_serialization(), operation.origin());
                prop_assert!(url.as_str().starts_with(&operation.server) && url.fragment().is_none(), "{}", url);
            }
        }
    }
}
