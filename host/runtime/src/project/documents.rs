//! Reads the OpenAPI documents that workflows name.

use std::collections::HashMap;
use std::path::PathBuf;

use windlass_core::load::{Loaded, Target};
use windlass_core::{Diagnostic, limits};

use super::{Gathered, as_text, fetching, read_file};
use crate::Bundle;

async fn download(url: &str) -> Result<Vec<u8>, String> {
    let url = url::Url::parse(url).map_err(|error| format!("it is no URL: {error}"))?;
    let request = fetching::client_for(&url)?.get(url).header("accept", "application/json, application/yaml, */*");
    let response = fetching::send(request).await?;
    if !response.status().is_success() {
        return Err(format!("its server answered {}", response.status()));
    }
    fetching::body(response, limits::VALUE_BYTES).await
}

impl Gathered {
    /// Adds the documents of these workflow files.
    pub(super) fn add_documents<'a>(&mut self, workflows: impl Iterator<Item = (String, &'a Loaded)>) {
        let mut failures = HashMap::new();
        for (file, loaded) in workflows {
            for reference in &loaded.references {
                let Target::Operation(used) = &reference.target else { continue };
                let name = Bundle::document_name(&file, &used.document);
                let failure = failures.entry(name).or_insert_with_key(|name| self.add_document(name).err());
                if let Some(cause) = failure {
                    let help =
                        "it is read whenever the workflow is checked or deployed; a path is relative to the workflow";
                    let refusal = Diagnostic::new(format!("cannot get the document: {cause}")).help(help);
                    self.refusals.push(refusal.at(&file, reference.position));
                }
            }
        }
    }

    fn add_document(&mut self, name: &str) -> Result<(), String> {
        let bytes = if name.starts_with("http://") || name.starts_with("https://") {
            fetching::wait_for(download(name))?
        } else {
            let path = PathBuf::from(name);
            self.files.push(path.clone());
            read_file(&path, limits::VALUE_BYTES).map_err(|refusal| format!("`{name}`: {}", refusal.message))?
        };
        self.bundle.documents.insert(name.into(), as_text(name, bytes).map_err(|refusal| refusal.message)?);
        Ok(())
    }
}

#[cfg(all(test, feature = "testing"))]
mod tests {
    use crate::testing::{Answer, WorkflowTest};
    use crate::{Bundle, OpenApi, Workflow};

    #[test]
    fn a_bundle_in_rust_brings_its_own_document() {
        let document = "{swagger: '2.0', host: pets.example, paths: {'/pets/{id}': {get: {operationId: getPet}}}}";
        let lookup = Workflow::new("lookup").then(OpenApi::new("pets.yaml", "getPet").parameter("id", "${ . }"));
        let test = WorkflowTest::new(Bundle::new().workflow(lookup).document("pets.yaml", document));
        let outcome = test.mock("http", [Answer::output("Rex")]).run("lookup", &7).unwrap();
        assert_eq!(outcome.calls[0].input.as_ref().unwrap().get("uri"), Some(&"https://pets.example/pets/7".into()));
    }
}
