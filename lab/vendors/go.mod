module github.com/inferbench/inferbench/lab/vendors

go 1.26.0

// AWS's clients need no newer an SDK than the program's, so the signer tested is the one shipped, and is compiled once.
require (
	github.com/aws/aws-sdk-go-v2/service/bedrockruntime v1.64.3
	github.com/aws/aws-sdk-go-v2/service/sagemakerruntime v1.49.6
	google.golang.org/genai v1.84.0
)
