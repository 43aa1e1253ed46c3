package hostedtest

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strconv"
)

// control answers ECR's login and the price list, which speak AWS's JSON protocol.
func (c *call) control() {
	var answer object
	fault := unknownOperation
	switch c.Header.Get("X-Amz-Target") {
	case "AmazonEC2ContainerRegistry_V20150921.GetAuthorizationToken":
		fault = c.checkSignature("ecr")
		token := base64.StdEncoding.EncodeToString([]byte("AWS:" + RegistryPassword))
		answer = object{"authorizationData": []object{{"authorizationToken": token}}}
	case "AWSPriceListService.GetProducts":
		fault = c.checkSignature("pricing")
		answer = c.products()
	}
	if fault != nil {
		c.sendJSON(fault.Status, object{"__type": fault.Name, "message": fault.Message})
		return
	}
	c.sendJSON(http.StatusOK, answer)
}

// products lists those that match the filters, one to a page after an empty one. As in the real list, a type has
// products at other prices that only a filter keeps out.
func (c *call) products() object {
	var in struct {
		Filters   []struct{ Field, Value string }
		NextToken string
	}
	_ = json.Unmarshal(c.Body, &in) // A broken request has no filters, and gets every product.
	var matching []string
	for instanceType, usd := range c.service.Prices {
		usual := map[string]string{
			"instanceType": instanceType, "regionCode": Region, "operatingSystem": "Linux", "tenancy": "Shared",
			"preInstalledSw": "NA", "capacitystatus": "Used", "marketoption": "OnDemand",
		}
		for i, other := range []map[string]string{
			nil, {"regionCode": "eu-west-1"}, {"operatingSystem": "Windows"}, {"tenancy": "Dedicated"},
			{"preInstalledSw": "SQL Web"}, {"capacitystatus": "UnusedCapacityReservation"},
			{"marketoption": "CapacityBlock"},
		} {
			attributes := maps.Clone(usual)
			maps.Copy(attributes, other)
			matches := true
			for _, filter := range in.Filters {
				matches = matches && attributes[filter.Field] == filter.Value
			}
			if matches {
				const product = `{"terms":{"OnDemand":{"SKU.TERM":{"priceDimensions":` +
					`{"SKU.TERM.RATE":{"unit":"Hrs","pricePerUnit":{"USD":"%.10f"}}}}}}}`
				matching = append(matching, fmt.Sprintf(product, usd+float64(i)))
			}
		}
	}
	page, _ := strconv.Atoi(in.NextToken)
	answer := object{"PriceList": matching[max(0, page-1):page]}
	if page < len(matching) {
		answer["NextToken"] = strconv.Itoa(page + 1)
	}
	return answer
}
